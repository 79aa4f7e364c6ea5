//! Changes that are written together.
//!
//! A run's result, the alert state that follows from it and the messages to send share one transaction.
//! That is why a crash can neither lose an alert nor raise it a second time.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::backend::{Parameter, Statement};
use super::{Topic, new_id};

/// Rows per statement: few round trips, and well under either engine's limit on parameters.
const ROWS_PER_STATEMENT: usize = 100;

#[derive(Default)]
pub(crate) struct Batch {
    statements: Vec<Statement>,
    /// They become text a statement at a time, since that of a wide table's keys is large.
    differences: Vec<Box<dyn FnOnce() -> [Parameter; 8] + Send + Sync>>,
    messages: Vec<[Parameter; 4]>,
}

/// The searchable columns of a ledger entry.
pub(crate) struct DifferenceRow<'a> {
    pub pair: &'a str,
    pub id: &'a str,
    pub kind: &'a str,
    pub first_seen: DateTime<Utc>,
    pub last_seen: DateTime<Utc>,
    pub confirmed_at: Option<DateTime<Utc>>,
    pub resolved_at: Option<DateTime<Utc>>,
}

impl Batch {
    pub fn save_pair(&mut self, pair: &str, state: &impl Serialize, now: DateTime<Utc>) {
        self.statements.push(Statement::insert(
            "INSERT INTO rowdrift_pairs (pair, updated_at, state)",
            vec![[pair.into(), now.into(), json(state)]],
            "ON CONFLICT (pair) DO UPDATE SET updated_at = excluded.updated_at, state = excluded.state",
        ));
    }

    pub fn save_audit_alerts(&mut self, audit: &str, state: &impl Serialize) {
        self.statements.push(Statement::insert(
            "INSERT INTO rowdrift_wap_alerts (audit, state)",
            vec![[audit.into(), json(state)]],
            "ON CONFLICT (audit) DO UPDATE SET state = excluded.state",
        ));
    }

    /// It replaces an earlier record of the same run.
    pub fn save_run(
        &mut self,
        pair: &str,
        run: &str,
        [started, finished]: [DateTime<Utc>; 2],
        outcome: &str,
        detail: &impl Serialize,
    ) {
        let earlier = "DELETE FROM rowdrift_runs WHERE pair = $1 AND started_at = $2 AND run = $3";
        (self.statements).push(Statement::new(earlier).bind(pair).bind(started).bind(run));
        let sql = "INSERT INTO rowdrift_runs (pair, run, started_at, finished_at, outcome, detail) \
                   VALUES ($1, $2, $3, $4, $5, $6)";
        let insert = Statement::new(sql).bind(pair).bind(run).bind(started);
        (self.statements).push(insert.bind(finished).bind(outcome).bind(json(detail)));
    }

    pub fn save_difference(
        &mut self,
        row: DifferenceRow,
        detail: impl Serialize + Send + Sync + 'static,
    ) {
        let [pair, id, kind, first, last, confirmed, resolved] = [
            row.pair.into(),
            row.id.into(),
            row.kind.into(),
            row.first_seen.into(),
            row.last_seen.into(),
            row.confirmed_at.into(),
            row.resolved_at.into(),
        ];
        let row = move || {
            [
                pair,
                id,
                kind,
                first,
                last,
                confirmed,
                resolved,
                json(&detail),
            ]
        };
        self.differences.push(Box::new(row));
    }

    /// Deletes a pair's pending keys. They come and go and leave no history, so they are always written anew.
    pub fn clear_pending(&mut self, pair: &str) {
        let sql = "DELETE FROM rowdrift_differences WHERE pair = $1 AND resolved_at IS NULL AND confirmed_at IS NULL";
        self.statements.push(Statement::new(sql).bind(pair));
    }

    /// Deletes a pair's ledger with its history. Differences saved in the same batch are written afterwards.
    pub fn clear_ledger(&mut self, pair: &str) {
        self.statements
            .push(Statement::new("DELETE FROM rowdrift_differences WHERE pair = $1").bind(pair));
    }

    /// Adds to the history of a pair or an audit.
    pub fn note(
        &mut self,
        subject: &str,
        topic: Topic,
        detail: &impl Serialize,
        now: DateTime<Utc>,
    ) {
        self.statements.push(Statement::insert(
            "INSERT INTO rowdrift_history (subject, topic, recorded_at, id, detail)",
            vec![[
                subject.into(),
                topic.as_str().into(),
                now.into(),
                new_id().as_str().into(),
                json(detail),
            ]],
            "",
        ));
    }

    pub fn enqueue(
        &mut self,
        receiver: &str,
        subject: &str,
        message: &impl Serialize,
        now: DateTime<Utc>,
    ) {
        self.messages
            .push([receiver.into(), subject.into(), now.into(), json(message)]);
    }

    pub fn dequeue(&mut self, id: i64) {
        self.statements
            .push(Statement::new("DELETE FROM rowdrift_outbox WHERE id = $1").bind(id));
    }

    pub fn has_messages(&self) -> bool {
        !self.messages.is_empty()
    }

    pub(super) fn into_statements(
        self,
        next_message_id: impl Fn() -> i64,
    ) -> impl Iterator<Item = Statement> + Send {
        let Self {
            mut statements,
            differences,
            messages,
        } = self;
        for [receiver, subject, queued_at, message] in messages {
            let sql = "INSERT INTO rowdrift_outbox (id, receiver, subject, queued_at, message) \
                       VALUES ($1, $2, $3, $4, $5)";
            let insert = Statement::new(sql).bind(next_message_id()).bind(receiver);
            statements.push(insert.bind(subject).bind(queued_at).bind(message));
        }
        let mut differences = differences.into_iter().map(|row| row());
        let differences = std::iter::from_fn(move || {
            (differences.len() > 0).then(|| Statement::insert(
                "INSERT INTO rowdrift_differences \
                 (pair, id, kind, first_seen, last_seen, confirmed_at, resolved_at, detail)",
                differences.by_ref().take(ROWS_PER_STATEMENT).collect(),
                "ON CONFLICT (pair, id, first_seen) DO UPDATE SET kind = excluded.kind, last_seen = excluded.last_seen, \
                 confirmed_at = excluded.confirmed_at, resolved_at = excluded.resolved_at, detail = excluded.detail",
            ))
        });
        statements.into_iter().chain(differences)
    }
}

pub(super) fn json(value: &impl Serialize) -> Parameter {
    Parameter::Text(
        serde_json::to_string(value).expect("stored records have only text as map keys"),
    )
}
