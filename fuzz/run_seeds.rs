// Included by the tests of each crate that has fuzz targets.

/// Runs `target` on each of its seeds. It must accept all but those whose names start with `bad-`.
fn run_seeds(name: &str, target: fn(&[u8]) -> bool) {
    let folder = format!("{}/../fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
    for seed in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let bad = seed.file_name().to_string_lossy().starts_with("bad-");
        assert_eq!(target(&std::fs::read(seed.path()).unwrap()), !bad, "{seed:?}");
    }
}
