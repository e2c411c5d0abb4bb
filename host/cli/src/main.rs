//! The `reprise` command.

/// The proxy serves a twentieth more with it than with the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    reprise_cli::main()
}
