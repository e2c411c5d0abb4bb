//! The `reprise` command.

/// The proxy makes many small allocations for each request, which this serves faster than glibc.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    reprise_cli::main()
}
