//! The `reprise` command, built with this package so that cargo keeps it fresh for the tests.

fn main() -> std::process::ExitCode {
    reprise_cli::main()
}
