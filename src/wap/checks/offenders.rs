//! Gathers the rows that offend a check.

use super::{CheckFinding, Row};
use crate::wap::offence::Offence;

pub(super) struct Offenders {
    offence: Offence,
    /// What an approver has seen. It must not crowd out the rows that nobody has.
    known: Vec<Offence>,
    samples: usize,
    /// New rows, and known ones.
    rows: [Vec<Row>; 2],
}

impl Offenders {
    pub fn new(known: Vec<Offence>, samples: usize) -> Self {
        Self {
            offence: Offence::default(),
            known,
            samples,
            rows: Default::default(),
        }
    }

    /// `rows` show the `part`, which must be the same text whenever it is the same fault.
    pub fn add(&mut self, part: &str, weight: u64, rows: impl IntoIterator<Item = Row>) {
        let kept = &mut self.rows[usize::from(self.offence.add(part, weight, &self.known))];
        kept.extend(rows.into_iter().take(self.samples - kept.len()));
    }

    pub fn add_row(&mut self, row: Row) {
        self.add(&serde_json::json!(row).to_string(), 1, [row]);
    }

    pub fn finding(self, passed: bool, mut detail: String, columns: Vec<String>) -> CheckFinding {
        let [new, known] = self.rows;
        if !passed && !new.is_empty() && !known.is_empty() {
            detail += "; only the rows that no approver has seen are shown";
        }
        let finding = CheckFinding {
            offence: self.offence,
            ..CheckFinding::new(passed, detail)
        };
        finding.showing(columns, if new.is_empty() { known } else { new })
    }
}
