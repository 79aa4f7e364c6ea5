//! A connection as the pool uses it. Both transports bring every cell as text.

use std::time::Duration;

use async_trait::async_trait;

use super::settings::Change;
use super::sql::HEXADECIMAL;
use super::types;
use crate::connect::RowSink;
use crate::connect::sql::{Session, Texts, unreadable};
use crate::connect::warehouse::batches::Decoder;
use crate::connect::warehouse::with_timeout;
use crate::model::{Column, ColumnType, Error, Result, Value};

/// A way to the engine, which runs one query at a time.
#[async_trait]
pub(super) trait Transport: Send {
    /// Makes these settings hold for all later queries.
    async fn change(&mut self, settings: Vec<Change>) -> Result<()>;

    async fn start(&mut self, sql: &str) -> Result<()>;

    /// Some more rows; `None` only once the result is known to be whole.
    async fn next(&mut self) -> Result<Option<Texts>>;

    /// Also ends a query that is still running.
    async fn close(self: Box<Self>);
}

pub(super) struct ClickHouseSession {
    pub transport: Box<dyn Transport>,
    /// Not every account may set the server's own.
    pub timeout: Duration,
}

/// The reverse of [`Syntax::fetch`](crate::connect::warehouse::Syntax::fetch).
fn value(column: &Column, decoder: &Decoder, cell: Option<&str>) -> Result<Value> {
    let Some(cell) = cell else {
        return Ok(Value::Null);
    };
    if let Some(digits) = cell.strip_prefix(HEXADECIMAL) {
        let bytes = hex::decode(digits).map_err(|_| unreadable("hexadecimal digits"))?;
        return Ok(match String::from_utf8(bytes) {
            Ok(text) => decoder.text(&text),
            Err(error) => Value::Bytes(error.into_bytes()),
        });
    }
    // Old servers print the start of 1970 as zeros.
    Ok(decoder.text(match (column.kind, cell) {
        (ColumnType::Date, "0000-00-00") => "1970-01-01",
        (ColumnType::Timestamp { .. }, "0000-00-00 00:00:00") => "1970-01-01 00:00:00",
        _ => cell,
    }))
}

#[async_trait]
impl Session for ClickHouseSession {
    async fn texts(&mut self, sql: &str) -> Result<Texts> {
        with_timeout(Some(self.timeout), async {
            self.transport.start(sql).await?;
            let mut texts = Vec::new();
            while let Some(rows) = self.transport.next().await? {
                texts.extend(rows);
            }
            Ok(texts)
        })
        .await
    }

    async fn rows(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        let decoders = Vec::from_iter(columns.iter().map(|column| Decoder::new(column)));
        with_timeout(Some(self.timeout), async {
            self.transport.start(sql).await?;
            while let Some(rows) = self.transport.next().await? {
                for row in rows {
                    if row.0.len() != columns.len() {
                        return Err(unreadable(format_args!("{} columns", columns.len())));
                    }
                    let values = (columns.iter().zip(&decoders).zip(&row.0))
                        .map(|((column, decoder), cell)| value(column, decoder, cell.as_deref()));
                    let values = values.collect::<Result<_>>()?;
                    if sink.push(values, row.0.iter().flatten().map(String::len).sum())? {
                        sink.flush().await?;
                    }
                }
            }
            Ok(())
        })
        .await
    }

    async fn columns_of(&mut self, query: &str) -> Result<Vec<Column>> {
        let described = format!("DESCRIBE TABLE (SELECT * FROM {query})");
        let rows = self.texts(&described).await?;
        let columns = rows.iter().map(|it| types::column(it.text(0), it.text(1)));
        Ok(columns.collect())
    }

    async fn replica_lag(&mut self) -> Result<Option<Duration>> {
        let delays = "SELECT absolute_delay FROM system.replicas WHERE database = currentDatabase() \
                      ORDER BY absolute_delay DESC LIMIT 1";
        let longest = self.texts(delays).await?;
        let seconds = longest.first().map(|row| row.parse(0)).transpose()?;
        Ok(seconds.map(Duration::from_secs))
    }

    async fn write(&mut self, _statements: &[String]) -> Result<()> {
        Err(Error::invalid("rowdrift does not write to ClickHouse"))
    }

    async fn close(self: Box<Self>) {
        self.transport.close().await;
    }
}
