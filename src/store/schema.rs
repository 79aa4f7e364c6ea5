//! The tables, as a list of migrations.

use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use super::backend::{Backend, Statement};

/// Version N is the first N entries. Add to the end, and never change a released entry. A change to the
/// stored JSON that an older rowdrift would misread needs an entry too, even an empty one.
///
/// Times are milliseconds since 1970.
const MIGRATIONS: &[&[&str]] = &[
    &[
        "CREATE TABLE rowdrift_schema (version BIGINT PRIMARY KEY)",
        "CREATE TABLE rowdrift_pairs (
        pair TEXT PRIMARY KEY,
        updated_at BIGINT NOT NULL,
        state TEXT NOT NULL
    )",
        "CREATE TABLE rowdrift_runs (
        pair TEXT NOT NULL,
        run TEXT NOT NULL,
        started_at BIGINT NOT NULL,
        finished_at BIGINT NOT NULL,
        outcome TEXT NOT NULL,
        detail TEXT NOT NULL
    )",
        "CREATE INDEX rowdrift_runs_by_time ON rowdrift_runs (pair, started_at)",
        "CREATE TABLE rowdrift_differences (
        pair TEXT NOT NULL,
        id TEXT NOT NULL,
        kind TEXT NOT NULL,
        first_seen BIGINT NOT NULL,
        last_seen BIGINT NOT NULL,
        confirmed_at BIGINT,
        resolved_at BIGINT,
        detail TEXT NOT NULL,
        PRIMARY KEY (pair, id, first_seen)
    )",
        "CREATE INDEX rowdrift_differences_by_resolution ON rowdrift_differences (pair, resolved_at)",
        "CREATE TABLE rowdrift_outbox (
        id BIGINT PRIMARY KEY,
        receiver TEXT NOT NULL,
        queued_at BIGINT NOT NULL,
        message TEXT NOT NULL
    )",
        "CREATE INDEX rowdrift_outbox_by_receiver ON rowdrift_outbox (receiver, id)",
    ],
    &[
        "CREATE TABLE rowdrift_wap_events (
        audit TEXT NOT NULL,
        id TEXT NOT NULL,
        subject TEXT NOT NULL,
        recorded_at BIGINT NOT NULL,
        step BIGINT NOT NULL,
        detail TEXT NOT NULL,
        PRIMARY KEY (audit, id)
    )",
        "CREATE INDEX rowdrift_wap_events_by_time ON rowdrift_wap_events (audit, recorded_at, step)",
        "CREATE INDEX rowdrift_wap_events_by_subject ON rowdrift_wap_events (audit, subject, recorded_at, step)",
        "CREATE TABLE rowdrift_wap_holds (
        audit TEXT NOT NULL,
        subject TEXT NOT NULL,
        held_at BIGINT NOT NULL,
        detail TEXT NOT NULL,
        PRIMARY KEY (audit, subject)
    )",
        "CREATE TABLE rowdrift_wap_totals (
        audit TEXT NOT NULL,
        name TEXT NOT NULL,
        amount BIGINT NOT NULL,
        updated_at BIGINT NOT NULL,
        PRIMARY KEY (audit, name)
    )",
        "CREATE TABLE rowdrift_wap_alerts (audit TEXT PRIMARY KEY, state TEXT NOT NULL)",
    ],
    &["CREATE TABLE rowdrift_damaged (
        found_at BIGINT NOT NULL,
        source TEXT NOT NULL,
        name TEXT NOT NULL,
        record TEXT
    )"],
    &[
        "ALTER TABLE rowdrift_outbox ADD COLUMN subject TEXT",
        "CREATE TABLE rowdrift_receivers (id TEXT PRIMARY KEY, role TEXT NOT NULL, heir TEXT NOT NULL)",
        "CREATE TABLE rowdrift_history (
        subject TEXT NOT NULL,
        topic TEXT NOT NULL,
        recorded_at BIGINT NOT NULL,
        id TEXT NOT NULL,
        detail TEXT NOT NULL
    )",
        "CREATE INDEX rowdrift_history_by_time ON rowdrift_history (subject, topic, recorded_at)",
        "CREATE TABLE rowdrift_requests (
        id TEXT PRIMARY KEY,
        made_at BIGINT NOT NULL,
        request TEXT NOT NULL,
        answer TEXT
    )",
        "CREATE TABLE rowdrift_wap_waivers (
        subject TEXT NOT NULL,
        recorded_at BIGINT NOT NULL,
        detail TEXT NOT NULL
    )",
        "CREATE INDEX rowdrift_wap_waivers_by_time ON rowdrift_wap_waivers (subject, recorded_at)",
    ],
];

#[derive(Debug, thiserror::Error)]
#[error(
    "a newer rowdrift wrote it (schema version {0}, and this one knows {known}); \
     it was left untouched, so upgrade or point `state` elsewhere",
    known = MIGRATIONS.len()
)]
pub(super) struct TooNew(i64);

/// Commands migrate too, and hold no lock. Of several that try at once, the losers look again.
pub(super) async fn migrate(backend: &mut Backend) -> Result<()> {
    for milliseconds in [10, 30, 100, 300] {
        match catch_up(backend).await {
            Err(_) if !backend.is_closed() => sleep(Duration::from_millis(milliseconds)).await,
            outcome => return outcome,
        }
    }
    catch_up(backend).await
}

async fn catch_up(backend: &mut Backend) -> Result<()> {
    let mut version = 0;
    if backend.has_table("rowdrift_schema").await? {
        for row in backend
            .run(vec![Statement::new(
                "SELECT MAX(version) FROM rowdrift_schema",
            )])
            .await?
        {
            version = row.integer(0)?;
        }
    }
    if version > MIGRATIONS.len() as i64 {
        backend.close().await;
        return Err(TooNew(version).into());
    }
    backend.allow_readers().await?;
    for (number, migration) in (1..)
        .zip(MIGRATIONS)
        .filter(|(number, _)| *number > version)
    {
        let record =
            Statement::new("INSERT INTO rowdrift_schema (version) VALUES ($1)").bind(number);
        backend
            .run(
                migration
                    .iter()
                    .copied()
                    .map(Statement::new)
                    .chain([record])
                    .collect::<Vec<_>>(),
            )
            .await?;
    }
    Ok(())
}
