//! Differing rows on a terminal: aligned under a header, with the changed cells highlighted.
//!
//! Rows arrive in batches. Columns only ever widen, and the header is repeated when they do.

use console::{Alignment, Style, measure_text_width, pad_str, style, truncate_str};

use crate::cli::report::WIDEST_CELL;
use crate::diff::Finding;
use crate::text;

const BATCH_LINES: usize = 1000;
const GAP: &str = "  ";
/// Room for the sign, and for the header's `+120 more`.
const MARGINS: usize = 12;

struct Line {
    sign: char,
    cells: Vec<String>,
    differing: Vec<usize>,
}

struct Column {
    name: String,
    width: usize,
    /// Part of the key, or seen to differ: shown even if the line wraps.
    essential: bool,
}

#[derive(Default)]
pub(super) struct Grid {
    screen_width: usize,
    columns: Vec<Column>,
    waiting: Vec<Line>,
    last_header: String,
}

impl Grid {
    pub(super) fn new(screen_width: usize) -> Self {
        Self {
            screen_width,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, names: &[String], finding: &Finding) {
        if self.columns.is_empty() {
            let column = |(index, name): (usize, &String)| Column {
                name: text::line(name).into_owned(),
                width: measure_text_width(&text::line(name)),
                essential: index < finding.key_width(),
            };
            self.columns = names.iter().enumerate().map(column).collect();
        }
        for row in finding.rows() {
            let [mut source, mut target] = [row.source, row.target].map(|cells| {
                let cells = cells?
                    .iter()
                    .map(|cell| text::cell(cell.shown().as_deref()));
                Some(cells.collect::<Vec<_>>())
            });
            if let (Some(source), Some(target)) = (&mut source, &mut target) {
                for &index in row.differing {
                    text::skip_common_start(&mut source[index], &mut target[index], WIDEST_CELL);
                    self.columns[index].essential = true;
                }
            }
            for (sign, cells) in [('-', source), ('+', target)] {
                let Some(mut cells) = cells else { continue };
                for cell in cells.iter_mut().skip(finding.key_width()) {
                    *cell = truncate_str(cell, WIDEST_CELL, "…").into_owned();
                }
                for (column, cell) in self.columns.iter_mut().zip(&cells) {
                    column.width = column.width.max(measure_text_width(cell).min(WIDEST_CELL));
                }
                let differing = row.differing.to_vec();
                self.waiting.push(Line {
                    sign,
                    cells,
                    differing,
                });
            }
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.waiting.len() >= BATCH_LINES
    }

    pub(super) fn take(&mut self) -> String {
        let mut out = String::new();
        if self.waiting.is_empty() {
            return out;
        }
        let shown = self.columns_that_fit();
        let bold = |index: usize| style(&self.columns[index].name).bold().to_string();
        let mut header = self.aligned(" ", &shown, bold);
        if let hidden @ 1.. = self.columns.len() - shown.len() {
            header = format!("{header}{GAP}{}", style(format!("+{hidden} more")).dim());
        }
        if header != self.last_header {
            out.extend([header.trim_end(), "\n"]);
            self.last_header = header;
        }
        for line in std::mem::take(&mut self.waiting) {
            out.extend([self.painted(&line, &shown).trim_end(), "\n"]);
        }
        out
    }

    fn columns_that_fit(&self) -> Vec<usize> {
        let space = |column: &Column| column.width + GAP.len();
        let all = 0..self.columns.len();
        if self.columns.iter().map(space).sum::<usize>() <= self.screen_width {
            return all.collect();
        }
        let essential = self.columns.iter().filter(|column| column.essential);
        let mut used = MARGINS + essential.map(space).sum::<usize>();
        all.filter(|&index| {
            let column = &self.columns[index];
            column.essential || {
                used += space(column);
                used <= self.screen_width
            }
        })
        .collect()
    }

    fn painted(&self, line: &Line, shown: &[usize]) -> String {
        let colour = match line.sign {
            '-' => Style::new().red(),
            _ => Style::new().green(),
        };
        self.aligned(&colour.apply_to(line.sign).to_string(), shown, |index| {
            let paint = match line.differing.as_slice() {
                [] => colour.clone(),
                differing if differing.contains(&index) => colour.clone().bold().reverse(),
                _ => Style::new(),
            };
            paint.apply_to(&line.cells[index]).to_string()
        })
    }

    fn aligned(&self, sign: &str, shown: &[usize], cell: impl Fn(usize) -> String) -> String {
        let padded = |&index: &usize| {
            let width = self.columns[index].width;
            pad_str(&cell(index), width, Alignment::Left, None).into_owned()
        };
        let cells: Vec<_> = shown.iter().map(padded).collect();
        format!("{sign} {}", cells.join(GAP))
    }
}
