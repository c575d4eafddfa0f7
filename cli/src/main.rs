//! The `campanile` binary.

/// A request allocates on one thread and frees on another. With the system's allocator,
/// `bench/run inbox` is about a fifteenth slower.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    campanile_cli::main()
}
