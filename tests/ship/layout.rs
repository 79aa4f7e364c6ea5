//! The source keeps to docs/architecture.md, and the manual's links lead somewhere.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let (mut left, mut found) = (vec![PathBuf::from(folder)], Vec::new());
    while let Some(path) = left.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => left.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) if path.extension().is_some_and(|it| it == extension) => found.push(path),
            Err(_) => {}
        }
    }
    found
}

/// The paths in a file that start at the crate's root, without `crate::`. `depth` is that of the file's module.
fn paths_from_the_root(code: &str, mut depth: usize) -> Vec<&str> {
    let mut paths = Vec::new();
    for line in code.lines().filter(|line| !line.trim().starts_with("//")) {
        depth += usize::from(line == "mod tests {");
        let up_to_the_root = "super::".repeat(depth);
        let words = line.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
        paths.extend(words.filter_map(|word| {
            (word.strip_prefix("crate::")).or_else(|| word.strip_prefix(&up_to_the_root))
        }));
    }
    paths
}

/// Each import that does not lead to the file's own layer, or to one before it.
fn upward_imports(layers: &[&str], file: &Path, code: &str) -> Vec<String> {
    let module = file.with_extension("");
    let module = Vec::from_iter(module.iter().skip(1).filter(|part| *part != "mod"));
    let own = layers.iter().position(|layer| *layer == module[0]);
    let allowed = &layers[..=own.unwrap_or_else(|| panic!("the code map lacks {file:?}"))];
    let is_allowed = |path: &&str| {
        let is_in_engines = path.starts_with("connect::engines");
        let may_name_an_engine = file.starts_with("src/connect/engines")
            || path.starts_with("connect::engines::spark") && !file.starts_with("src/diff");
        allowed.contains(&path.split("::").next().unwrap())
            && (!is_in_engines || may_name_an_engine)
    };
    let mut paths = paths_from_the_root(code, module.len());
    paths.retain(|path| !is_allowed(path));
    Vec::from_iter(paths.iter().map(|path| format!("{file:?} uses {path}")))
}

#[test]
fn no_import_points_upward() {
    let map = read_to_string("docs/architecture.md").unwrap();
    let rows = map.lines().filter_map(|line| line.strip_prefix("| `src/"));
    let layers = Vec::from_iter(rows.filter_map(|row| row.split(['`', '.']).next()));
    let mut faults = Vec::new();
    for file in files("src", "rs") {
        if !["src/lib.rs", "src/main.rs"]
            .map(Path::new)
            .contains(&&*file)
        {
            faults.extend(upward_imports(
                &layers,
                &file,
                &read_to_string(&file).unwrap(),
            ));
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn an_upward_import_is_noticed_however_it_is_written() {
    let layers = ["model", "connect", "diff", "cli"];
    for (file, code, is_upward) in [
        ("src/diff/run.rs", "use crate::model::Key;", false),
        ("src/diff/run.rs", "use super::plan::Plan;", false),
        ("src/diff/mod.rs", "mod tests {\nuse super::Diff;", false),
        ("src/diff/run.rs", "let x = crate::cli::main();", true),
        ("src/diff/run.rs", "use crate::{cli, model};", true),
        ("src/diff/run.rs", "use super::super::cli;", true),
        ("src/diff/mod.rs", "use super::cli;", true),
        ("src/model/key.rs", "use crate::Database;", true),
        (
            "src/diff/run.rs",
            "use crate::connect::engines::mysql;",
            true,
        ),
    ] {
        let faults = upward_imports(&layers, Path::new(file), code);
        assert_eq!(!faults.is_empty(), is_upward, "{code}");
    }
}

#[test]
fn every_link_in_the_manual_leads_to_a_page_and_its_heading() {
    let anchor = |heading: &str| {
        let kept = heading.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        kept.trim().to_lowercase().replace(' ', "-")
    };
    let top = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(PathBuf::from);
    let mut broken = Vec::new();
    for page in files("docs", "md").into_iter().chain(top) {
        let text = read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|it| it.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (path, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() {
                page.clone()
            } else {
                page.with_file_name(path)
            };
            let has_heading = read_to_string(&target).is_ok_and(|text| {
                (text.lines()).any(|line| line.starts_with('#') && anchor(line) == heading)
            });
            if !target.exists() || !heading.is_empty() && !has_heading {
                broken.push(format!("{page:?} links to {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
