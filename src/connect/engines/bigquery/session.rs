//! Queries as jobs, and their results page by page.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use indicatif::DecimalBytes;
use serde_json::Value as Json;

use super::client::Client;
use super::http::count;
use super::job::{Cell, Job, Page, Row, failure_of};
use super::types;
use crate::connect::sql::{Session, TextRow, Texts, hidden_rows, unreadable, unreadable_cell};
use crate::connect::warehouse::batches::Decoder;
use crate::connect::warehouse::with_timeout;
use crate::connect::{Context, RowSink, Usage};
use crate::model::{Column, ColumnType, Error, ErrorKind, Result, Timestamp, Value};

/// BigQuery has neither statement. The first is a dry run, and the second reads a path of the API into one cell.
pub(super) const EXPLAIN: &str = "EXPLAIN ";
pub(super) const GET: &str = "GET ";

pub(super) struct BigQuerySession {
    client: Arc<Client>,
    /// A job that may be running.
    running: Option<Job>,
    billed_bytes: u64,
    visible_rows_only: bool,
}

/// The result of a job that is done.
struct Pages {
    job: Job,
    first: Option<Page>,
    /// `None` after the last page.
    next: Option<Option<String>>,
    total: Option<u64>,
    received: u64,
}

impl BigQuerySession {
    pub(super) fn new(client: Arc<Client>) -> Self {
        Self {
            client,
            running: None,
            billed_bytes: 0,
            visible_rows_only: false,
        }
    }

    async fn dry_run(&self, sql: &str) -> Result<Json> {
        let planned = Job::dry_run(&self.client, sql).await?;
        self.check_rows(&planned)?;
        Ok(planned)
    }

    fn check_rows(&self, job: &Json) -> Result<()> {
        let applied = &job["statistics"]["rowLevelSecurityStatistics"]["rowLevelSecurityApplied"];
        match applied == true && !self.visible_rows_only {
            true => Err(hidden_rows(
                "a row access policy applies",
                "read a table that has none",
            )),
            false => Ok(()),
        }
    }

    /// Two masked columns would agree whatever they hold.
    fn check_cells(&self, job: &Json) -> Result<()> {
        let applied = &job["statistics"]["dataMaskingStatistics"]["dataMaskingApplied"];
        match applied == true && !self.visible_rows_only {
            true => Err(Error::new(
                ErrorKind::Denied,
                "a column is masked for this account; grant it the Fine-Grained Reader role, leave the column out, \
                 or compare what it shows with --visible-rows-only or `visible_rows_only: true`",
            )),
            false => Ok(()),
        }
    }

    async fn run(&mut self, sql: &str) -> Result<Pages> {
        let planned = self.dry_run(sql).await?;
        let client = Arc::clone(&self.client);
        // With it, the job can be found and cancelled even if the answer to its start is lost.
        let location = planned["jobReference"]["location"].as_str();
        let location = location.or(client.project.location.as_deref());
        let mut tries = client.tries();
        loop {
            let job = self.running.insert(Job::new(location)).clone();
            if let Err(error) = job.start(&client, sql).await {
                self.running
                    .take_if(|_| error.kind() != ErrorKind::Connection);
                return Err(once_only(error));
            }
            let (done, first) = job.wait(&client).await.map_err(once_only)?;
            self.running = None;
            let billed = count(&done["statistics"]["query"]["totalBytesBilled"]);
            self.billed_bytes = self.billed_bytes.saturating_add(billed.unwrap_or(0));
            // A job that failed cost nothing, and only a new one can succeed.
            if let Some(failure) = failure_of(&client, &done) {
                tries.after(failure).await?;
                continue;
            }
            self.check_rows(&done)?;
            self.check_cells(&done)?;
            return Ok(Pages {
                job,
                first,
                next: Some(None),
                total: None,
                received: 0,
            });
        }
    }

    async fn all_texts(&mut self, sql: &str) -> Result<Texts> {
        let one_cell = |text| Ok(vec![TextRow(vec![Some(text)])]);
        if let Some(path) = sql.strip_prefix(GET) {
            return one_cell(String::from_utf8_lossy(&self.client.ask(path, None).await?).into());
        }
        if let Some(query) = sql.strip_prefix(EXPLAIN) {
            let planned = self.dry_run(query).await?;
            return one_cell(match count(&planned["statistics"]["totalBytesProcessed"]) {
                Some(bytes) => format!("A dry run expects to read {}.", DecimalBytes(bytes)),
                None => "A dry run does not say how much it would read.".to_owned(),
            });
        }
        let (mut pages, mut texts) = (self.run(sql).await?, Vec::new());
        while let Some(rows) = pages.next(&self.client).await? {
            let cells = |row: Row| TextRow(row.f.into_iter().map(|cell| cell.v).collect());
            texts.extend(rows.into_iter().map(cells));
        }
        Ok(texts)
    }

    async fn all_rows(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        let decoders = Vec::from_iter(columns.iter().map(|column| Decoder::new(column)));
        let mut pages = self.run(sql).await?;
        while let Some(rows) = pages.next(&self.client).await? {
            for Row { f: cells } in rows {
                if cells.len() != columns.len() {
                    return Err(unreadable(format_args!("{} columns", columns.len())));
                }
                let bytes = cells.iter().flat_map(|it| &it.v).map(String::len).sum();
                let row = (0..cells.len()).map(|at| {
                    value(columns[at], &decoders[at], &cells[at])
                        .ok_or_else(|| unreadable_cell(columns[at]))
                });
                if sink.push(row.collect::<Result<_>>()?, bytes)? {
                    sink.flush().await?;
                }
            }
        }
        Ok(())
    }
}

impl Pages {
    /// The result is whole only if its rows add up to BigQuery's own count.
    async fn next(&mut self, client: &Client) -> Result<Option<Vec<Row>>> {
        let Some(token) = self.next.take() else {
            return Ok(None);
        };
        let page = match self.first.take() {
            Some(page) => page,
            None => (self.job.page(client, token.as_deref()).await).map_err(once_only)?,
        };
        let total = self.total.or(count(&page.total_rows));
        let total = total.filter(|_| page.job_complete);
        let total = *self
            .total
            .insert(total.ok_or_else(|| unreadable("a result"))?);
        self.received += page.rows.len() as u64;
        self.next = page.page_token.filter(|it| !it.is_empty()).map(Some);
        let is_stuck = self.next.as_ref() == Some(&token);
        if is_stuck || self.received > total || self.next.is_none() && self.received < total {
            let message = format!("BigQuery sent {} of a result's {total} rows", self.received);
            return Err(Error::new(ErrorKind::Io, message));
        }
        Ok(Some(page.rows))
    }
}

/// The pool answers a lost connection or a refused login by sending the query again, which would be billed again.
fn once_only(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Connection => Error::new(ErrorKind::Io, error.to_string()),
        kind => Error::new(kind, error.to_string()),
    }
}

/// Undoes what `fetch` has made of a column.
fn value(column: &Column, decoder: &Decoder, cell: &Cell) -> Option<Value> {
    let Some(text) = &cell.v else {
        return Some(Value::Null);
    };
    Some(match column.kind {
        ColumnType::Binary => Value::Bytes(BASE64_STANDARD.decode(text).ok()?),
        ColumnType::Float64 => Value::float64(text.parse().ok()?),
        ColumnType::Timestamp { zoned: true, .. } => {
            let micros: i64 = text.parse().ok()?;
            Value::Instant(Timestamp::from_nanos(i128::from(micros) * 1000)?)
        }
        _ => decoder.text(text),
    })
}

#[async_trait]
impl Session for BigQuerySession {
    fn prepare(&mut self, context: &Context) {
        self.visible_rows_only = context.visible_rows_only;
    }

    async fn texts(&mut self, sql: &str) -> Result<Texts> {
        let limit = self.client.settings.statement_timeout;
        with_timeout(Some(limit), self.all_texts(sql)).await
    }

    async fn rows(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        let limit = self.client.settings.statement_timeout;
        with_timeout(Some(limit), self.all_rows(sql, columns, sink)).await
    }

    async fn columns_of(&mut self, query: &str) -> Result<Vec<Column>> {
        let planned = self.dry_run(&format!("SELECT * FROM {query}")).await?;
        types::columns(&planned["statistics"]["query"]["schema"])
    }

    async fn write(&mut self, _statements: &[String]) -> Result<()> {
        Err(Error::invalid("rowdrift only reads from BigQuery"))
    }

    fn take_billed_bytes(&mut self) -> u64 {
        std::mem::take(&mut self.billed_bytes)
    }

    async fn abandon(self: Box<Self>) {
        // The pool does not ask a session whose reader has left.
        self.client.settings.meter.add(Usage {
            billed_bytes: self.billed_bytes,
            ..Usage::default()
        });
        if let Some(job) = &self.running
            && let Err(error) = job.cancel(&self.client).await
        {
            tracing::warn!(%error, "an abandoned job is left to its timeout");
        }
    }

    async fn close(self: Box<Self>) {}
}
