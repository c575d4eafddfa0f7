//! No files of a crate import each other in a circle.
//!
//! A file imports another if it names something that the other defines, however many re-exports lie
//! between. Declaring a module or re-exporting a name imports nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree, Visibility};

use crate::sources::{project, sources};

/// The names from a crate's root down to a module, or those of a path as it is written.
type Names = Vec<String>;

/// How many steps are followed from a path to a definition, which ends the search for outside names.
const LONGEST_CHAIN: usize = 16;

#[derive(Default)]
struct File {
    /// What each name stands for that a `use` brings in.
    aliases: BTreeMap<String, Names>,
    /// The modules of which it takes every name.
    globs: Vec<Names>,
    paths: Vec<Names>,
    defines: BTreeSet<String>,
}

impl File {
    fn parse(source: &str) -> Self {
        // By its text, since macros define items too.
        let words: Vec<_> = source.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let kinds = ["struct", "enum", "trait", "type", "fn", "const", "static"];
        let items = words.windows(2).filter(|pair| kinds.contains(&pair[0]));
        let mut file =
            Self { defines: items.map(|pair| pair[1].into()).collect(), ..Self::default() };
        file.visit_file(&syn::parse_file(source).unwrap());
        file
    }

    fn note_use(&mut self, tree: &UseTree, mut path: Names, is_private: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.note_use(&step.tree, path, is_private);
            }
            UseTree::Group(group) => {
                let trees = group.items.iter();
                return trees.for_each(|tree| self.note_use(tree, path.clone(), is_private));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, &leaf.ident),
            UseTree::Rename(leaf) => (&leaf.ident, &leaf.rename),
        };
        path.extend((name != "self").then(|| name.to_string()));
        let alias = if alias == "self" { path.last().unwrap().clone() } else { alias.to_string() };
        self.paths.extend(is_private.then(|| path.clone()));
        self.aliases.insert(alias, path);
    }
}

impl Visit<'_> for File {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.note_use(&item.tree, Names::new(), matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// Inline modules hold tests, which may use anything.
    fn visit_item_mod(&mut self, _: &ItemMod) {}

    fn visit_visibility(&mut self, _: &Visibility) {}
}

struct Crate(BTreeMap<Names, File>);

impl Crate {
    fn new<'a>(sources: impl IntoIterator<Item = (&'a Path, String)>) -> Self {
        let module = |path: &Path| {
            let path = path.with_extension("");
            let names = path.iter().map(|name| name.to_str().unwrap().to_string());
            names.filter(|name| !["mod", "lib"].contains(&&**name)).collect()
        };
        Self(sources.into_iter().map(|(path, text)| (module(path), File::parse(&text))).collect())
    }

    /// The module that defines what a path in `module` names, if it is in this crate.
    fn home_of(&self, module: &[String], path: &[String], hops: usize) -> Option<Names> {
        let Some((first, rest)) = path.split_first() else { return Some(module.into()) };
        let (file, child) = (self.0.get(module)?, [module, &path[..1]].concat());
        let hops = hops.checked_sub(1)?;
        let alias = file.aliases.get(first);
        match &**first {
            "crate" => self.home_of(&[], rest, hops),
            "super" => self.home_of(module.split_last()?.1, rest, hops),
            "self" => self.home_of(module, rest, hops),
            _ if self.0.contains_key(&child) && !rest.is_empty() => {
                self.home_of(&child, rest, hops)
            }
            _ if alias.is_some() => self.home_of(module, &[alias?, rest].concat(), hops),
            _ if file.defines.contains(first) => Some(module.into()),
            _ => file
                .globs
                .iter()
                .find_map(|glob| self.home_of(module, &[glob, path].concat(), hops)),
        }
    }

    /// Each import that lies on a circle.
    fn circular_imports(&self) -> Vec<String> {
        let mut imports = BTreeMap::<&Names, BTreeSet<Names>>::new();
        for (module, file) in &self.0 {
            let paths = BTreeSet::from_iter(&file.paths);
            let homes =
                paths.into_iter().filter_map(|path| self.home_of(module, path, LONGEST_CHAIN));
            imports.insert(module, homes.filter(|home| home != module).collect());
        }
        let leads_to = |from: &Names, to: &Names| {
            let (mut seen, mut next) = (BTreeSet::new(), vec![from.clone()]);
            while let Some(module) = next.pop() {
                next.extend(imports[&module].iter().filter(|&it| seen.insert(it)).cloned());
            }
            seen.contains(to)
        };
        let all = imports.iter().flat_map(|(&from, all)| all.iter().map(move |to| (from, to)));
        let circular = all.filter(|&(from, to)| leads_to(to, from));
        circular.map(|(from, to)| format!("{} -> {}", from.join("/"), to.join("/"))).collect()
    }
}

#[test]
fn no_files_import_each_other() {
    let crates = "scheduler store-ram store-sql cli web bench tests tests/cluster tests/simulation";
    let mut found = Vec::new();
    for name in crates.split(' ') {
        let root = project().join(name).join("src");
        let files = sources(&root);
        let files =
            files.iter().map(|(path, text)| (path.strip_prefix(&root).unwrap(), text.clone()));
        found.extend(Crate::new(files).circular_imports().iter().map(|it| format!("{name}: {it}")));
    }
    assert!(found.is_empty(), "these imports form circles:\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_through_re_exports() {
    let circles = |last: &str| {
        let files = [
            ("lib.rs", "mod a; mod b; mod c; pub use a::A; pub use b::*;"),
            ("a.rs", "use crate::B; pub struct A(B);"),
            ("b.rs", "use super::c; pub struct B(c::C);"),
            ("c.rs", last),
        ];
        Crate::new(files.map(|(path, text)| (Path::new(path), text.into()))).circular_imports()
    };
    assert_eq!(circles("pub struct C(Box<crate::A>);"), ["a -> b", "b -> c", "c -> a"]);
    assert_eq!(circles("pub struct C(std::fs::File);"), [""; 0]);
}
