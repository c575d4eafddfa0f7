//! The `campanile` binary.

fn main() -> std::process::ExitCode {
    campanile_cli::main()
}
