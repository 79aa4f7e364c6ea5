//! What differs between engines in a script of edits.

use crate::connect::{Grammar, TableInfo, Ties};
use crate::model::{Column, Value};

/// The engine's own words in a script. Whole statements end in a semicolon.
#[derive(Clone, Copy)]
pub(crate) struct Scripting {
    pub grammar: Grammar,
    /// Session settings and a transaction, which are empty if the engine has none.
    pub begin: &'static str,
    pub commit: &'static str,
    /// What follows `INSERT` and `UPDATE` so that a failure undoes the whole transaction.
    pub on_failure: &'static str,
    /// What comes after the column list of an `INSERT`.
    pub insert_option: &'static str,
    /// What follows the values of a `SELECT` that reads no table.
    pub from_nothing: &'static str,
    /// A subquery may read the table that its statement changes only through a copy of its rows.
    pub copies_subqueries: bool,
    /// False for a value beyond a limit of the column that only this engine has.
    pub can_store: fn(&Column, &Value) -> bool,
    pub memory: Option<Memory>,
    /// What goes before and after a script so that no foreign key is checked, and none cascades.
    pub suspend_foreign_keys: Option<[&'static str; 2]>,
    /// Moves a sequence past its column's numbers, and never back. These are the lowest and highest that were written.
    pub advance: fn(&TableInfo, column: &str, sequence: &str, [i128; 2]) -> Option<String>,
    /// Makes up for what the script's account sees differently than ours, or later. `events` are those of the table's statements.
    pub preamble: fn(&TableInfo, &Ties, events: &[&str], may_cascade: bool) -> Option<String>,
}

/// How a script remembers what it has done.
#[derive(Clone, Copy)]
pub(crate) struct Memory {
    /// Runs statements in order, and counts the rows that they change. Unless the engine can suspend
    /// foreign keys, it checks them only after the last.
    pub counted: fn(statements: &[String]) -> String,
    /// The count so far.
    pub count: &'static str,
    /// Makes [`Memory::is_agreed`] true for the flag with this number, which is not 0.
    pub agree: fn(flag: usize) -> String,
    /// Makes it false if the condition is.
    pub require: fn(flag: usize, condition: &str) -> String,
    pub is_agreed: fn(flag: usize) -> String,
    /// Set where a client may go on after an error: a condition that no statement gets past after one.
    pub is_sound: Option<&'static str>,
    /// What must follow a statement that is not counted, for that condition to know of its error.
    pub watch: &'static str,
}

impl Scripting {
    /// For an engine whose scripts are bare statements.
    pub(crate) const fn plain(begin: &'static str) -> Self {
        Self {
            grammar: Grammar::Standard,
            begin,
            commit: if begin.is_empty() { "" } else { "COMMIT;" },
            on_failure: "",
            insert_option: "",
            from_nothing: " FROM (SELECT 1 AS one) AS one",
            copies_subqueries: false,
            can_store: |_, _| true,
            memory: None,
            suspend_foreign_keys: None,
            advance: |_, _, _, _| None,
            preamble: |_, _, _, _| None,
        }
    }
}

impl Memory {
    /// For an engine in which anyone may make temporary tables.
    pub(crate) const fn in_tables(counted: fn(&[String]) -> String) -> Self {
        Self {
            counted,
            count: "(SELECT coalesce(sum(n), 0) FROM rowdrift_applied)",
            agree: |flag| format!("DELETE FROM rowdrift_unmet WHERE n = {flag};"),
            require: |flag, condition| {
                format!("INSERT INTO rowdrift_unmet SELECT {flag} WHERE NOT ({condition});")
            },
            is_agreed: |flag| format!("NOT EXISTS (SELECT 1 FROM rowdrift_unmet WHERE n = {flag})"),
            is_sound: None,
            watch: "",
        }
    }
}
