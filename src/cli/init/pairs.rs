//! The `pairs` of a file that spells its tables out.

use std::collections::HashSet;

use super::Unpaired;
use super::document::{comments, marks_remark, remarks, side_settings, window};
use super::proposal::Proposal;
use super::yaml::{comment, list, scalar};
use crate::model::Side;

/// Leaves room for a number within the 200 bytes that a name may have.
const LONGEST_NAME: usize = 190;

pub(super) fn write(pairs: &[Proposal], unpaired: &[Unpaired]) -> String {
    let entries = pairs.iter().zip(names(pairs)).map(|(pair, name)| {
        let lines = settings(pair).join("\n    ");
        format!("  - name: {}\n    {lines}\n", scalar(&name))
    });
    let entries = Vec::from_iter(entries).join("\n");
    format!(
        "pairs:\n{entries}{}",
        comments("Left out, and so not monitored:", unpaired)
    )
}

fn settings(pair: &Proposal) -> Vec<String> {
    let table = |side: Side| scalar(&pair.tables[side]);
    let plain = |side| format!("{side}: {{connection: {side}, table: {}}}", table(side));
    let mut lines = vec![plain(Side::Source)];
    match &pair.capture {
        Some(capture) => {
            lines.push(format!("target:  {}", marks_remark(capture)));
            lines.push("  connection: target".to_owned());
            lines.push(format!("  table: {}", table(Side::Target)));
            lines.extend(side_settings(capture));
        }
        None => lines.push(plain(Side::Target)),
    }
    if !pair.key.is_empty() {
        lines.push(format!("key: {}", list(&pair.key)));
    }
    lines.extend(window(pair));
    if !pair.refused.is_empty() || pair.capture.is_some() {
        lines.push("ignore:".to_owned());
        let marks = pair.capture.iter().flat_map(|capture| &capture.marks);
        lines.extend(marks.map(|mark| format!("  - {}", scalar(mark))));
        for (column, why) in &pair.refused {
            lines.push(format!("  - {}  {}", scalar(column), comment(why)));
        }
    }
    lines.extend(remarks(pair));
    lines
}

/// A different name for each pair: that of its source table, if that can be one.
fn names(pairs: &[Proposal]) -> Vec<String> {
    let tables: HashSet<&str> = pairs.iter().map(|pair| &*pair.name).collect();
    let mut taken = HashSet::new();
    let name = |pair: &Proposal| {
        let table = &pair.name;
        let tidy = table.replace('"', "");
        let tidy = tidy.replace(|c: char| !c.is_alphanumeric() && !"_.-".contains(c), "_");
        let base = match tidy.trim_start_matches(['-', '.']) {
            "" => "table",
            tidy => &tidy[..tidy.floor_char_boundary(LONGEST_NAME)],
        };
        let (mut name, mut number) = (base.to_owned(), 1);
        while (name != *table && tables.contains(&*name)) || !taken.insert(name.clone()) {
            number += 1;
            name = format!("{base}-{number}");
        }
        name
    };
    pairs.iter().map(name).collect()
}
