//! The report as HTML and as Markdown, to hand to whoever signs off.

use maud::{Markup, html};

use super::lines::{Line, Status, Weight};
use super::{Compared, Gate, Whole};
use crate::cli::report::markdown::plain;
use crate::cli::report::{self, html as page, markdown};
use crate::text;

const NEVER_COMPARED: &str = "triggers, routines, grants, collations, large objects, comments, and when constraints are checked";

impl Whole {
    /// What stands at the top, by label.
    pub(super) fn facts(&self) -> Vec<(String, String)> {
        let [started, finished] = self.times();
        let asked = match self.gate {
            Gate::Equality => {
                "whether the target has every table and row; the structure does not count"
            }
            Gate::Slo => "whether each pair is within its SLO; the structure does not count",
            Gate::Unchanged => "whether each model has the rows and columns that production has",
            Gate::Cutover => {
                "whether to cut over: no lag, no difference, nothing unchecked, and the same structure"
            }
        };
        let own = [
            ("asked", asked),
            ("started", &started),
            ("finished", &finished),
            ("never compared", NEVER_COMPARED),
            ("rowdrift", env!("CARGO_PKG_VERSION")),
        ];
        let own = own.map(|(label, fact)| (label.to_owned(), fact.to_owned()));
        self.settings.iter().cloned().chain(own).collect()
    }

    /// The lines under their headings. Nothing is left out.
    fn sections(&self) -> Vec<(&'static str, Vec<Line<'_>>)> {
        let headings = [
            "What stands in the way",
            "Tables that pass",
            "Structure that does not count",
            "Not compared",
        ];
        let mut sections = Vec::from(headings.map(|heading| (heading, Vec::new())));
        for line in self.lines() {
            let at = match (line.weight, line.status) {
                (Weight::Fails | Weight::Doubts, _) => 0,
                (Weight::Passes, _) => 1,
                (_, Status::Structure) => 2,
                _ => 3,
            };
            sections[at].1.push(line);
        }
        sections.retain(|(_, lines)| !lines.is_empty());
        sections
    }

    pub(super) fn differing(&self) -> impl Iterator<Item = &Compared> {
        self.tables
            .iter()
            .filter(|it| it.report.rows.different() > 0)
    }
}

impl Line<'_> {
    /// Its text, with all that qualifies a table's counts.
    fn in_full(&self) -> String {
        let more = self.compared.into_iter().flat_map(|it| {
            let target = &it.subject.tables.target;
            let copy = (*target != it.subject.tables.source).then(|| format!("against {target}"));
            let settings = it
                .settings
                .iter()
                .map(|(label, value)| format!("{label}: {value}"));
            let retyped = report::describe_retyped(&it.report).map(|it| format!("retyped {it}"));
            let notes = it.report.notes.iter().cloned();
            it.reasons
                .iter()
                .cloned()
                .chain(copy)
                .chain(settings)
                .chain(retyped)
                .chain(notes)
        });
        Vec::from_iter([self.text.clone()].into_iter().chain(more)).join("; ")
    }
}

pub(super) fn html(whole: &Whole) -> String {
    page::document(&whole.headline(), body(whole, usize::MAX))
}

impl Whole {
    /// With up to `samples` differing rows for each table.
    pub fn for_notebook(&self, samples: usize) -> String {
        page::fragment(body(self, samples))
    }
}

fn body(whole: &Whole, samples: usize) -> Markup {
    html! {
        h1.(whole.outcome()) { (whole.headline()) }
        dl { @for (label, fact) in whole.facts() { dt { (text::line(&label)) } dd { (text::line(&fact)) } } }
        @for (heading, lines) in whole.sections() {
            h2 { (heading) }
            table.findings {
                thead { tr { th { "Status" } th { "Table" } th { "Finding" } } }
                tbody { @for line in lines {
                    tr {
                        @let status = line.status.word(whole.gate);
                        @match line.weight {
                            Weight::Shown => td.zero { (status) },
                            weight => td.(weight.outcome()) { (status) },
                        }
                        td { code { (text::line(line.table)) } }
                        td { (text::line(&line.in_full())) }
                    }
                } }
            }
        }
        @for table in whole.differing() {
            details {
                summary { code { (text::line(&table.name)) } " " (report::headline(&table.report)) }
                (page::causes(&table.report))
                (page::rows(&report::abridged(&table.report, samples)))
            }
        }
    }
}

pub(super) fn markdown(whole: &Whole) -> String {
    let mut out = format!("# {}\n\n", whole.headline());
    for (label, fact) in whole.facts() {
        out += &format!("- **{}:** {}\n", plain(&label), plain(&fact));
    }
    for (heading, lines) in whole.sections() {
        out += &format!("\n## {heading}\n\n| Status | Table | Finding |\n|---|---|---|\n");
        for line in lines {
            let (status, table) = (line.status.word(whole.gate), plain(line.table));
            out += &format!("| {status} | {table} | {} |\n", plain(&line.in_full()));
        }
    }
    for table in whole.differing() {
        out += &format!(
            "\n## {}\n\n{}{}",
            plain(&table.name),
            markdown::causes(&table.report),
            markdown::rows(&table.report, "###")
        );
    }
    out
}
