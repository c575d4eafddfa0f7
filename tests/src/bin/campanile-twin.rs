//! The `campanile` binary under another name, so that Cargo builds it for these tests.

fn main() -> std::process::ExitCode {
    campanile_cli::main()
}
