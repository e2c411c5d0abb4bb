//! The `reprise` command.

fn main() -> std::process::ExitCode {
    reprise_cli::main()
}
