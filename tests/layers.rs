//! Imports go the way that the table in `docs/architecture.md` says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

type Imports = BTreeMap<String, BTreeSet<String>>;

/// The modules on each line of the table, from the top.
fn layers() -> Vec<Vec<&'static str>> {
    let page = include_str!("../docs/architecture.md");
    let table = page.split_once("## Layers").unwrap().1.split("\n## ").next().unwrap();
    let first_cells = table
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|line| line.split('|').nth(1).unwrap());
    let name = |quoted: &'static str| quoted.trim_end_matches('/').trim_end_matches(".rs");
    first_cells.map(|cell| cell.split('`').skip(1).step_by(2).map(name).collect()).collect()
}

fn code_under(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .map(|entry| code_under(&entry.unwrap().path()))
            .collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// The first name of each path that starts at the crate's root.
fn roots_in(code: &str) -> BTreeSet<String> {
    let words = |text: &str| -> Vec<String> {
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .map(String::from)
            .collect()
    };
    let roots = code.split("crate::").skip(1).flat_map(|path| match path.strip_prefix('{') {
        Some(list) => words(list.split(';').next().unwrap()),
        None => words(path.split("::").next().unwrap())[..1].into(),
    });
    roots.collect()
}

fn imports() -> Imports {
    let paths = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut imports: Imports = paths
        .map(|path| {
            (path.file_stem().unwrap().to_str().unwrap().into(), roots_in(&code_under(&path)))
        })
        .collect();
    imports.remove("lib");
    let modules: BTreeSet<_> = imports.keys().cloned().collect();
    for (module, used) in &mut imports {
        // Anything else at the root is the public API, which `embed` heads.
        let resolve = |name: &String| match name.as_str() {
            "REDIS_VERSION" | "" => None,
            _ if modules.contains(name) => Some(name.clone()),
            _ => Some("embed".into()),
        };
        *used = used.iter().filter_map(resolve).filter(|name| name != module).collect();
    }
    imports
}

fn reaches(imports: &Imports, from: &str, to: &str, steps: usize) -> bool {
    steps > 0
        && imports[from].iter().any(|next| next == to || reaches(imports, next, to, steps - 1))
}

fn offences(imports: &Imports) -> Vec<String> {
    let layers = layers();
    let depth = |module: &str| {
        let line = layers.iter().position(|line| line.contains(&module));
        line.unwrap_or_else(|| panic!("the table lacks {module}"))
    };
    let is_wrong = |from: &str, to: &str| {
        let is_cycle =
            depth(to) == depth(from) && reaches(imports, to, from, layers[depth(to)].len());
        depth(to) < depth(from) || is_cycle || from == "ae"
    };
    let edges = imports.iter().flat_map(|(from, used)| used.iter().map(move |to| (from, to)));
    edges
        .filter(|(from, to)| is_wrong(from, to))
        .map(|(from, to)| format!("{from} uses {to}"))
        .collect()
}

#[test]
fn every_module_is_in_the_table_and_imports_only_from_below() {
    let imports = imports();
    let listed: BTreeSet<_> = layers().concat().into_iter().collect();
    assert_eq!(imports.keys().map(String::as_str).collect::<BTreeSet<_>>(), listed);
    assert_eq!(offences(&imports), [""; 0]);
}

#[test]
fn an_import_upwards_or_in_a_circle_is_found() {
    for (from, code, offence) in [
        ("stream", "use crate::state::State;", "stream uses state"),
        ("short", "use crate::{glob, resp::Args};", "short uses resp"),
        ("ae", "crate::short::equal(a, b)", "ae uses short"),
    ] {
        let mut imports = imports();
        let added: Vec<_> =
            roots_in(code).into_iter().filter(|name| imports.contains_key(name)).collect();
        imports.get_mut(from).unwrap().extend(added);
        assert!(offences(&imports).iter().any(|found| found == offence), "{offence}");
    }
}
