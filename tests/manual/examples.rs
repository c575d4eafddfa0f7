//! Every public method of `Client` has an example, which the doc tests run.

use std::path::Path;

/// Each public method of `Client` under a folder, with the comment and attributes above it.
fn methods(path: &Path, found: &mut Vec<(String, String)>) {
    if let Ok(entries) = path.read_dir() {
        return entries.for_each(|entry| methods(&entry.unwrap().path(), found));
    }
    let source = std::fs::read_to_string(path).unwrap();
    for block in source.split("\nimpl Client {\n").skip(1) {
        let mut above = String::new();
        for line in block.lines().take_while(|line| *line != "}").map(str::trim) {
            if line.starts_with("///") || line.starts_with("#[") {
                above += &format!("{line}\n");
                continue;
            }
            let name = line.strip_prefix("pub ").and_then(|rest| rest.split_once("fn "));
            let name = name.and_then(|(_, rest)| rest.split(['(', '<']).next());
            let above = std::mem::take(&mut above);
            found.extend(name.map(|name| (name.to_owned(), above)));
        }
    }
}

/// A block that is `ignore` or `no_run` does not count, nor does a call in a hidden line.
fn is_shown(method: &str, above: &str) -> bool {
    let blocks = above.split("/// ```").skip(1).step_by(2).filter(|block| block.starts_with('\n'));
    let mut shown = blocks.flat_map(str::lines).filter(|line| !line.starts_with("/// # "));
    let calls = [format!(".{method}("), format!(".{method}::<"), format!("Client::{method}(")];
    shown.any(|line| calls.iter().any(|call| line.contains(call)))
}

#[test]
fn every_public_method_of_the_client_has_an_example_that_calls_it() {
    let mut all = Vec::new();
    methods(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../scheduler/src"), &mut all);
    assert!(all.len() > 60, "only {} methods were found", all.len());
    all.retain(|(name, above)| !above.contains("#[doc(hidden)]") && !is_shown(name, above));
    let lacking: Vec<_> = all.iter().map(|(name, _)| name).collect();
    assert!(lacking.is_empty(), "give these an example, as on `Client::pause`: {lacking:?}");
}
