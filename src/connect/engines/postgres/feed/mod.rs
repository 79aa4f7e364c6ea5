//! PostgreSQL's log, through a temporary slot. The slot holds WAL, so it must never outlive this session, and the
//! session must never outlive its reader.

mod messages;
mod published;

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use sqlx::{AssertSqlSafe, PgConnection, Row};

use super::errors::error;
use super::settings::NEEDED;
use super::sql::quote;
use crate::connect::sql::unreadable;
use crate::connect::{Feed, Field, Followed, Lack, Scan};
use crate::model::{Error, ErrorKind, Result};
use crate::wire::Relayed;
use messages::Decoder;
use published::{Published, Server};

/// The server ends the session by itself if this process freezes, or is cut off without a word.
const LIMITS: &str = "SET idle_session_timeout = '1min'; SET tcp_user_timeout = '1min'; \
    SET statement_timeout = '1min'; SET default_transaction_read_only = on; \
    SET jit = off; SET plan_cache_mode = force_generic_plan; \
    SELECT set_config('client_connection_check_interval', '1s', false) WHERE version() LIKE '%linux%'";

const POSITION: &str = "SELECT lsn::text, lsn - restart_lsn > pg_size_bytes(current_setting('max_wal_size')), \
      pg_current_snapshot()::text \
    FROM pg_replication_slots, (SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() \
      ELSE pg_current_wal_flush_lsn() END) AS log (lsn) WHERE slot_name = $1";

const WRITERS: &str =
    "SELECT transactionid::text::int8 FROM pg_locks WHERE locktype = 'transactionid' AND granted";

const CHANGES: &str = "SELECT data FROM pg_logical_slot_get_binary_changes($1, $2::pg_lsn, NULL, \
    'proto_version', '1', 'publication_names', $3)";

pub(super) struct PostgresFeed {
    connection: Relayed<PgConnection>,
    publication: String,
    /// An error if there is no use in asking for a slot.
    server: Result<Server, Lack>,
    slot: Option<String>,
    drained_to: String,
    tables: HashMap<u64, Table>,
}

struct Table {
    place: [String; 2],
    key: Vec<Field>,
    published: Published,
    /// Nothing is altered without a write to the log.
    checked_at: String,
}

impl PostgresFeed {
    pub(super) async fn open(
        mut connection: Relayed<PgConnection>,
        publication: &str,
    ) -> Result<Self> {
        let server = Server::read(&mut connection).await?;
        if server.is_ok() {
            let settings = NEEDED.map(|it| format!("SET {it}; ")).concat() + LIMITS;
            let setting = sqlx::raw_sql(AssertSqlSafe(settings));
            setting.execute(&mut *connection).await.map_err(error)?;
        }
        Ok(Self {
            connection,
            publication: publication.to_owned(),
            server,
            slot: None,
            drained_to: String::new(),
            tables: HashMap::new(),
        })
    }

    async fn read(&mut self, place: &[String; 2]) -> Result<Published> {
        Published::read(&mut self.connection, &self.publication, place).await
    }

    /// A new slot holds WAL while it waits for the transactions that have written, so they are waited for first.
    async fn create_slot(&mut self) -> Result<String> {
        let writers = sqlx::query_scalar(WRITERS).fetch_all(&mut *self.connection);
        let writers: Vec<i64> = writers.await.map_err(error)?;
        self.wait_until_seen(writers.into_iter().map(|it| it as u32).collect())
            .await?;
        let slot = format!("rowdrift_{:016x}", fastrand::u64(..));
        let create =
            format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput', true)");
        let created = sqlx::raw_sql(AssertSqlSafe(create)).execute(&mut *self.connection);
        match created.await.map_err(error) {
            Ok(_) => Ok(slot),
            Err(error) => Err(error.at("cannot create a temporary slot")),
        }
    }

    /// A commit is in the log before queries see it, and stays so while a synchronous standby is waited for.
    async fn wait_until_seen(&mut self, mut transactions: Vec<u32>) -> Result<()> {
        let mut pause = Duration::from_millis(10);
        while !transactions.is_empty() {
            pause = (2 * pause).min(Duration::from_secs(1));
            tokio::time::sleep(pause).await;
            let asked = sqlx::query_scalar("SELECT pg_current_snapshot()::text");
            let text: String = (asked.fetch_one(&mut *self.connection).await).map_err(error)?;
            let snapshot = Snapshot::parse(&text)?;
            transactions.retain(|it| !snapshot.sees(*it));
        }
        Ok(())
    }
}

#[async_trait]
impl Feed for PostgresFeed {
    async fn admit(&mut self, id: u64, scan: &Scan) -> Result<Option<Lack>> {
        let server = match &self.server {
            Ok(server) => server.clone(),
            Err(lack) => return Ok(Some(lack.clone())),
        };
        let published = self.read(&scan.table.place).await?;
        let lack = Lack::of_key(scan, |field| messages::is_readable(&field.column));
        if let Some(lack) = lack.or_else(|| published.lack(scan, &self.publication, &server)) {
            return Ok(Some(lack));
        }
        if self.slot.is_none() {
            self.slot = Some(self.create_slot().await?);
        }
        let table = Table {
            place: scan.table.place.clone(),
            key: scan.key().to_vec(),
            published,
            checked_at: String::new(),
        };
        self.tables.insert(id, table);
        Ok(None)
    }

    async fn drain(&mut self, followed: &mut Followed) -> Result<()> {
        self.tables.retain(|id, _| followed.contains_key(id));
        let asked = sqlx::query_as(POSITION).bind(&self.slot);
        let (end, is_too_far, snapshot): (String, bool, String) =
            (asked.fetch_one(&mut *self.connection).await).map_err(error)?;
        if is_too_far {
            let why = "the slot held more WAL than max_wal_size, so it was dropped";
            return Err(Error::new(ErrorKind::Interrupted, why));
        } else if end == self.drained_to {
            return Ok(());
        }
        let (snapshot, mut unseen) = (Snapshot::parse(&snapshot)?, Vec::new());
        let tables = self.tables.iter();
        let mut decoder =
            Decoder::new(tables.map(|(id, it)| (*id, &it.key[..], it.published.relations())));
        let asked = sqlx::query(CHANGES).bind(&self.slot).bind(&end);
        let mut rows = (asked.bind(quote(&self.publication))).fetch(&mut *self.connection);
        while let Some(row) = rows.try_next().await.map_err(error)? {
            let begun = decoder.read(row.try_get_unchecked(0).map_err(error)?, followed)?;
            unseen.extend(begun.filter(|it| !snapshot.sees(*it)));
        }
        drop(rows);
        self.drained_to = end;
        self.wait_until_seen(unseen).await
    }

    async fn is_altered(&mut self, id: u64) -> Result<bool> {
        let Some(mut table) = self.tables.remove(&id) else {
            return Ok(true);
        };
        let is_same = table.checked_at == self.drained_to
            || self.read(&table.place).await? == table.published;
        table.checked_at.clone_from(&self.drained_to);
        self.tables.extend(is_same.then_some((id, table)));
        Ok(!is_same)
    }

    async fn close(self: Box<Self>) {
        self.connection.close().await;
    }
}

/// Which transactions a query sees, by the lower halves of their numbers, as the log has them.
struct Snapshot {
    first_unseen: u32,
    running: Vec<u32>,
}

impl Snapshot {
    fn parse(text: &str) -> Result<Self> {
        let numbers = text.split([':', ',']).filter(|it| !it.is_empty()).skip(1);
        let numbers = numbers.map(|it| it.parse::<u64>().map(|whole| whole as u32).ok());
        match Option::<Vec<_>>::from_iter(numbers).as_deref() {
            Some([first_unseen, running @ ..]) => Ok(Self {
                first_unseen: *first_unseen,
                running: running.to_vec(),
            }),
            _ => Err(unreadable("a snapshot")),
        }
    }

    fn sees(&self, transaction: u32) -> bool {
        (transaction.wrapping_sub(self.first_unseen) as i32) < 0
            && !self.running.contains(&transaction)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_sees_what_had_ended_also_across_the_wrap_of_numbers() {
        let snapshot = Snapshot::parse("4294967290:4294967300:4294967290,4294967297").unwrap();
        let seen = [4294967289, 4294967290, 4294967295, 1, 3, 4].map(|it| snapshot.sees(it));
        assert_eq!(seen, [true, false, true, false, true, false]);
    }
}
