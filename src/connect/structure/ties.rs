//! What else a write to a table touches: foreign keys in both directions, and triggers.

use super::tokens::{Grammar, bracketed, listed, tokens};
use crate::connect::sql::TextRow;

#[derive(Debug, Default)]
pub(crate) struct Ties {
    /// The table's own foreign keys.
    pub outgoing: Vec<Reference>,
    /// Those that refer to it, which may be its own too.
    pub incoming: Vec<Reference>,
    pub triggers: Vec<Trigger>,
    /// Each generated column, with the words of its definition. All are in lower case.
    pub formulas: Vec<(String, Vec<String>)>,
    /// The account may not see every table of this schema, so `incoming` may lack some.
    pub hides_tables: bool,
    /// The same for other schemas.
    pub hides_schemas: bool,
    /// The SQL that lists the schemas in which the account finds bare names.
    pub search_path: Option<String>,
}

/// A foreign key, with the schemas and names of both its tables.
#[derive(Clone, Debug, Hash, PartialEq)]
pub(crate) struct Reference {
    pub child: [String; 2],
    pub columns: Vec<String>,
    pub parent: [String; 2],
    pub parent_columns: Vec<String>,
}

/// A trigger, a rule, or anything else that does not let a statement do just what it says.
#[derive(Debug)]
pub(crate) struct Trigger {
    /// Such as `the trigger audit`.
    pub label: String,
    /// Of `INSERT`, `UPDATE` and `DELETE`.
    events: Vec<String>,
    /// Set if only an update of one of these fires it.
    columns: Vec<String>,
}

impl Ties {
    /// A foreign key has a row for each column, in order: an id, whether the key is outgoing and whether it is incoming,
    /// and then the schema, table and column of the child and of the parent.
    ///
    /// A trigger's row has its label, and its definition at least up to `ON`. A row of `tables` has a `CREATE TABLE`,
    /// with at least the generated columns.
    pub(in crate::connect) fn new(
        keys: &[TextRow],
        triggers: &[TextRow],
        tables: &[TextRow],
        grammar: Grammar,
    ) -> Self {
        let mut ties = Self::default();
        for rows in keys.chunk_by(|a, b| a.text(0) == b.text(0)) {
            let place = |at: usize| [at, at + 1].map(|at| rows[0].text(at).to_owned());
            let columns = |at| Vec::from_iter(rows.iter().map(|row| row.text(at).to_owned()));
            let reference = Reference {
                child: place(3),
                columns: columns(5),
                parent: place(6),
                parent_columns: columns(8),
            };
            (ties.outgoing).extend(rows[0].is_true(1).then(|| reference.clone()));
            (ties.incoming).extend(rows[0].is_true(2).then_some(reference));
        }
        for row in triggers {
            let tokens = tokens(row.text(1), grammar);
            let head = tokens.split(|it| it.is("on")).next().unwrap_or_default();
            let events = head.iter().filter(|it| it.is("insert update delete"));
            let update_of = (head.windows(2)).position(|it| it[0].is("update") && it[1].is("of"));
            let columns = update_of.iter().flat_map(|at| listed(&head[at + 2..]));
            ties.triggers.push(Trigger {
                label: row.text(0).to_owned(),
                events: events.map(|it| it.text.to_uppercase()).collect(),
                columns: columns.map(|it| it[0].text.to_lowercase()).collect(),
            });
        }
        for row in tables {
            let tokens = tokens(row.text(0), grammar);
            for column in listed(bracketed(&tokens).0) {
                if let Some(at) = column.iter().position(|it| it.is("as")) {
                    let words = column[at..].iter().map(|it| it.text.to_lowercase());
                    ties.formulas
                        .push((column[0].text.to_lowercase(), words.collect()));
                }
            }
        }
        ties
    }

    /// Whether a generated column may change with another column. One that reads a generated column may with any.
    pub(crate) fn derives(&self, generated: &str, from: &str) -> bool {
        let formula = |name: &str| self.formulas.iter().find(|it| it.0 == name);
        formula(&generated.to_lowercase()).is_some_and(|(_, words)| {
            words.contains(&from.to_lowercase()) || words.iter().any(|it| formula(it).is_some())
        })
    }
}

impl Trigger {
    /// `changed` names the columns that the statement changes.
    pub(crate) fn fires_on<'a>(
        &self,
        event: &str,
        mut changed: impl Iterator<Item = &'a str>,
    ) -> bool {
        self.events.iter().any(|it| it == event)
            && (event != "UPDATE"
                || self.columns.is_empty()
                || changed.any(|name| self.columns.contains(&name.to_lowercase())))
    }
}
