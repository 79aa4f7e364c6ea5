//! The two sides of a differing row, with the place at which they part marked.

use maud::{Markup, html};

use crate::model::{Cells, Difference, Kind};
use crate::text::{cell, counted, line, shorten};

/// Of a row that only one side has, the rest of the columns are folded away.
const CELLS_SHOWN: usize = 4;
/// A longer value is folded down to the place at which it differs.
const LONGEST_SHOWN: usize = 120;
const CONTEXT: usize = 24;

pub(super) fn heading() -> Markup {
    html! { div.cell { span { "Column" } span { "Source" } span { "Target" } } }
}

pub(super) fn side_by_side(difference: &Difference) -> Markup {
    let sides = [difference.source.as_ref(), difference.target.as_ref()];
    let Some(cells) = sides[0].or(sides[1]) else {
        return html! { @for column in &difference.columns { code.chip { (line(column)) } " " } };
    };
    let absent = if difference.kind == Kind::Changed {
        "no such copy"
    } else {
        "no row"
    };
    html! {
        @for column in cells.keys().take(CELLS_SHOWN) { (values(sides, column, absent)) }
        @if cells.len() > CELLS_SHOWN {
            details {
                summary { (counted((cells.len() - CELLS_SHOWN) as u64, "more column", "more columns")) }
                @for column in cells.keys().skip(CELLS_SHOWN) { (values(sides, column, absent)) }
            }
        }
    }
}

fn values(sides: [Option<&Cells>; 2], column: &str, absent: &str) -> Markup {
    let values = sides.map(|cells| cells.and_then(|cells| cells.get(column)));
    let texts = values.map(|value| value.map(|value| cell(value.as_deref())));
    let (start, end) = match (&texts, values) {
        ([Some(source), Some(target)], [Some(Some(_)), Some(Some(_))]) => {
            shared_ends(source, target)
        }
        _ => (0, 0),
    };
    let shown = |at: usize, side: &str| {
        html! {
            div {
                @if let Some(text) = &texts[at] {
                    @let (before, own, after) = (&text[..start], &text[start..text.len() - end], &text[text.len() - end..]);
                    @let value = |before: &str, own: &str, after: &str| html! {
                        code.value.(side).null[values[at] == Some(&None)] title=(side) {
                            (before) @if start + end > 0 { mark { (own) } } @else { (own) } (after)
                        }
                    };
                    @if text.len() <= LONGEST_SHOWN { (value(before, own, after)) } @else {
                        @let lead = before.ceil_char_boundary(before.len().saturating_sub(CONTEXT));
                        @let lead = format!("{}{}", if lead > 0 { "…" } else { "" }, &before[lead..]);
                        details.fold {
                            summary { span { (value(&lead, &shorten(own, 3 * CONTEXT), &shorten(after, CONTEXT))) } }
                            (value(before, own, after))
                        }
                    }
                } @else { span.faint { (absent) } }
            }
        }
    };
    html! { div.cell { code.muted { (line(column)) } (shown(0, "source")) (shown(1, "target")) } }
}

/// The bytes that both texts start with, and end with.
fn shared_ends(a: &str, b: &str) -> (usize, usize) {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs
            .take_while(|(a, b)| a == b)
            .map(|(it, _)| it.len_utf8())
            .sum()
    };
    let start = shared(&mut a.chars().zip(b.chars()));
    (
        start,
        shared(&mut a[start..].chars().rev().zip(b[start..].chars().rev())),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shared_start_and_end_never_overlap() {
        for (a, b, ends) in [
            ("éaé", "ébé", (2, 2)),
            ("aa", "aaa", (2, 0)),
            ("", "a", (0, 0)),
            ("é", "è", (0, 0)),
        ] {
            assert_eq!(shared_ends(a, b), ends, "{a} {b}");
        }
    }
}
