//! Each module of a crate uses only the modules before it, so none can form a cycle.

use crate::sources::{project, sources};

/// The first name of each path from the crate's root, outside comments.
fn roots(source: &str) -> impl Iterator<Item = &str> {
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split("crate::").skip(1));
    let names = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(several) => several.split(", ").collect(),
        None => vec![path],
    });
    names.filter_map(|name| name.split(|c: char| !c.is_alphanumeric() && c != '_').next())
}

fn assert_layers(folder: &str, layers: &str) {
    let root = project().join(folder);
    let level = |name: &str| layers.split_whitespace().position(|layer| layer == name);
    for (file, source) in sources(&root) {
        let module = file.strip_prefix(&root).unwrap().iter().next().unwrap();
        let module = module.to_str().unwrap().trim_end_matches(".rs");
        if !["lib", "main"].contains(&module) {
            assert!(level(module).is_some(), "give {module} a place among the layers");
            for used in roots(&source) {
                assert!(level(used) <= level(module), "{} uses {used}", file.display());
            }
        }
    }
}

#[test]
fn the_library_is_layered() {
    let layers = "setters trace schedule model store error rules define repository upgrade client inspect \
                  engine conformance fuzzing";
    assert_layers("scheduler/src", layers);
}

#[test]
fn the_command_is_layered() {
    let layers =
        "size terminal error store process task plan graph cron check serve daemon operate";
    assert_layers("cli/src", layers);
}

#[test]
fn the_sql_store_is_layered() {
    let layers = "fault dialect driver encoding select inbox stepwise mailbox notice endpoint parameters \
                  url tls postgres mysql sqlite source pool execute bell shared schema \
                  transaction session presence upgrade store outbox";
    assert_layers("store-sql/src", layers);
}

#[test]
fn inspecting_only_reads() {
    // The client's own way of writing is private to it, which leaves the repository's.
    for (file, source) in sources(&project().join("scheduler/src/inspect")) {
        for write in [".write()", ".commit(", "Access::Write"] {
            assert!(!source.contains(write), "{} has {write}", file.display());
        }
    }
}
