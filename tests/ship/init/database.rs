//! The form that `init` writes by default.

use super::{sqlite, tables_named};
use crate::support::*;

fn initialized(site: &Site) -> String {
    let (status, text, stderr) =
        site.command(&format!("init {} {}", site.source.url(), site.target.url()));
    assert_eq!(status, 0, "{stderr}");
    site.write(&text);
    text
}

#[test]
fn nothing_that_it_could_not_pair_drops_out_of_sight() {
    let both = tables_named(&["a: b #c", "x\npairs: []", "${HOME}", "a/b", "null"])
        + "create table t (id int, updated_at timestamp);";
    let site = sqlite(
        &format!("{both} create table unsent (id int); create table f (id int, xy int)"),
        &format!("{both} create table f (id int, x_y int, xy_ int)"),
    );
    assert_contains(
        &initialized(&site),
        &[
            "update_column: updated_at",
            "unsent: only in the source, which is a breach",
        ],
    );
    site.source.execute("create table later (id int)");
    let (status, stdout, stderr) = site.command("check");
    assert_eq!(status, 2);
    assert_contains(
        &stdout,
        &[".unsent: ", ".later: ", "6 of 9 pairs within the SLO"],
    );
    assert_contains(&stderr, &["could mean x_y or xy_"]);
}

#[test]
fn the_marks_that_all_tables_have_apply_to_a_new_one() {
    let source = |name| {
        format!("create table {name} (id integer primary key); insert into {name} values (1);")
    };
    let target = |name| {
        format!(
            "create table {name} (id integer primary key, _fivetran_deleted boolean); insert into {name} values (1, 0), (2, 1);"
        )
    };
    let site = sqlite(&source("a"), &target("a"));
    initialized(&site);
    site.source.execute(&source("b"));
    site.target.execute(&target("b"));
    assert_eq!(site.command("check --cutover").0, 0);

    for side in [&site.source, &site.target] {
        side.execute(&source("plain"));
    }
    assert_contains(&initialized(&site), &["overrides:"]);
    assert_eq!(site.command("check --cutover").0, 0);
}
