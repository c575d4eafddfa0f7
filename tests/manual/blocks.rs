//! Code and files in fenced blocks, each given to what would really read it.

use std::fs;

use crate::page::{Page, files, root};
use crate::sandbox::{BINARY, Ended, Sandbox};

/// Calls `judge` on every block in a language, of which there must be some.
fn each(language: &str, mut judge: impl FnMut(&Page, &str)) {
    let pages = Page::all();
    let blocks = pages.iter().flat_map(|page| page.blocks(language).map(move |it| (page, it)));
    assert_ne!(blocks.map(|(page, block)| judge(page, block)).count(), 0);
}

/// Writes the text to a file, and runs a program whose last argument that is.
fn assert_accepted(page: &Page, text: &str, file: &str, program: &str, arguments: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write(file, text);
    let ended = Ended::of(sandbox.program(program).args(arguments).arg(file));
    assert_eq!(ended.status, Some(0), "{page}:\n{text}\n{}{}", ended.stdout, ended.stderr);
}

#[test]
fn all_rust_is_quoted_from_a_test_or_an_example() {
    let squeeze = |code: &str| code.split_whitespace().collect::<String>();
    let sources = [files("examples", "rs"), files("tests", "rs")].concat();
    let tested: String =
        sources.iter().map(|it| squeeze(&fs::read_to_string(it).unwrap())).collect();
    let mut untested = Vec::new();
    each("rust", |page, block| {
        let paragraphs = block.split("\n\n").filter(|it| !tested.contains(&squeeze(it)));
        untested.extend(paragraphs.map(|paragraph| format!("{page}:\n{paragraph}\n")));
    });
    assert!(untested.is_empty(), "put these in tests/manual/code.rs:\n{}", untested.concat());
}

#[test]
fn every_jobs_file_and_manifest_loads() {
    each("toml", |page, block| {
        if block.contains("dependencies]") {
            let head = "package = { name = 'reader', edition = '2024' }\nlib.path = 'lib.rs'\n";
            let arguments = ["metadata", "--no-deps", "--offline", "--manifest-path"];
            let block = &block[block.find("[dependencies]").unwrap_or(0)..];
            let block = block.replace("../campanile", root().to_str().unwrap());
            let manifest = format!("{head}workspace = {{}}\n{block}");
            assert_accepted(page, &manifest, "Cargo.toml", env!("CARGO"), &arguments);
        } else {
            assert_accepted(page, block, "jobs.toml", BINARY, &["check"]);
        }
    });
}

#[test]
fn every_crontab_loads() {
    each("crontab", |page, block| {
        assert_accepted(page, block, "crontab", BINARY, &["check", "--crontab"]);
    });
}

#[test]
fn prometheus_accepts_its_settings_and_rules() {
    each("yaml", |page, block| {
        let arguments: &[&str] = match block.starts_with("groups:") {
            true => &["check", "rules"],
            false => &["check", "config", "--syntax-only"],
        };
        assert_accepted(page, block, "prometheus.yaml", "promtool", arguments);
    });
}
