//! Links between pages, and from pages to files.

use crate::page::{Page, files, root};

/// Where its links lead, less those to other sites.
fn targets(page: &Page) -> Vec<String> {
    let outside_code: String = page.prose().split('`').step_by(2).collect();
    let targets = outside_code.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    targets.filter(|target| !target.contains("://")).map(Into::into).collect()
}

/// The anchors that GitHub gives its headings.
fn anchors(page: &Page) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    page.prose().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

fn resolves(page: &Page, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    path.exists() && (anchor.is_empty() || anchors(&Page::read(path)).iter().any(|it| it == anchor))
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in Page::all() {
        let targets = targets(&page).into_iter().filter(|target| !resolves(&page, target));
        broken.extend(targets.map(|target| format!("{page}: {target}")));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let targets = targets(&Page::read(root().join("README.md")));
    let mut unlisted = files("docs", "md");
    unlisted.retain(|page| !targets.iter().any(|target| page.ends_with(target)));
    assert!(unlisted.is_empty(), "{unlisted:#?}");
}
