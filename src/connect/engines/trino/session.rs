//! Queries, page by page.

use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::client::Client;
use super::page::{self, Page};
use super::sql::REPLACEMENT;
use super::types;
use crate::connect::RowSink;
use crate::connect::sql::{Session, TextRow, Texts, unreadable};
use crate::connect::warehouse::batches::Decoder;
use crate::model::{Column, ColumnType, Error, ErrorKind, Result, Value};

/// Every request carries the credentials, so a rotated token must be read before it expires.
const LIFE: Duration = Duration::from_secs(60);

pub(super) struct TrinoSession {
    client: Client,
    opened: Instant,
    /// Where the running query's next page is, and where the query is cancelled.
    link: Option<Url>,
}

/// A statement on its way.
struct Query<'a> {
    session: &'a mut TrinoSession,
    unsent: Option<&'a str>,
    /// Kept here rather than by a session property, which would lift a lower limit of the cluster's.
    deadline: Instant,
    body: Vec<u8>,
}

impl TrinoSession {
    pub(super) fn new(client: Client) -> Self {
        Self {
            client,
            opened: Instant::now(),
            link: None,
        }
    }

    fn query<'a>(&'a mut self, sql: &'a str) -> Query<'a> {
        Query {
            deadline: Instant::now() + self.client.server.statement_timeout,
            session: self,
            unsent: Some(sql),
            body: Vec::new(),
        }
    }
}

impl Query<'_> {
    async fn next(&mut self) -> Result<Option<Page<'_>>> {
        let TrinoSession { client, link, .. } = &mut *self.session;
        let body = match (self.unsent.take(), &*link) {
            (Some(sql), _) => timeout_at(self.deadline, client.submit(sql)).await,
            (None, Some(link)) => timeout_at(self.deadline, client.follow(link)).await,
            (None, None) => return Ok(None),
        };
        self.body = body.map_err(|_| Error::new(ErrorKind::Timeout, "it was cancelled"))??;
        let page = Page::parse(&self.body)?;
        let own = |next| client.server.own(next).ok_or_else(|| unreadable("a link"));
        *link = page.next_uri.as_deref().map(own).transpose()?;
        page.check()?;
        Ok(Some(page))
    }
}

fn value(column: &Column, decoder: &Decoder, cell: &RawValue) -> Result<Value> {
    let Some(text) = page::text(cell)? else {
        return Ok(Value::Null);
    };
    let bytes = |text: &str| (BASE64_STANDARD.decode(text)).map_err(|_| unreadable("Base64"));
    Ok(match (column.kind, text.strip_prefix(REPLACEMENT)) {
        (ColumnType::Binary, _) => Value::Bytes(bytes(&text)?),
        (ColumnType::Text { .. }, Some(encoded)) => Value::text(&bytes(encoded)?),
        _ => decoder.text(&text),
    })
}

#[async_trait]
impl Session for TrinoSession {
    async fn texts(&mut self, sql: &str) -> Result<Texts> {
        let (mut query, mut texts) = (self.query(sql), Vec::new());
        while let Some(page) = query.next().await? {
            for row in page.data.unwrap_or_default() {
                let owned = |cell| Ok(page::text(cell)?.map(String::from));
                texts.push(TextRow(row.into_iter().map(owned).collect::<Result<_>>()?));
            }
        }
        Ok(texts)
    }

    async fn rows(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        let decoders = Vec::from_iter(columns.iter().map(|column| Decoder::new(column)));
        let mut query = self.query(sql);
        while let Some(page) = query.next().await? {
            for cells in page.data.unwrap_or_default() {
                if cells.len() != columns.len() {
                    return Err(unreadable(format_args!("{} columns", columns.len())));
                }
                let bytes = cells.iter().map(|cell| cell.get().len()).sum();
                let row = (0..cells.len()).map(|at| value(columns[at], &decoders[at], cells[at]));
                if sink.push(row.collect::<Result<_>>()?, bytes)? {
                    sink.flush().await?;
                }
            }
        }
        Ok(())
    }

    async fn columns_of(&mut self, query: &str) -> Result<Vec<Column>> {
        let sql = format!("SELECT * FROM {query} LIMIT 0");
        let (mut query, mut described) = (self.query(&sql), None);
        while let Some(page) = query.next().await? {
            described = page.columns.or(described);
        }
        let described = described.ok_or_else(|| unreadable("a list of columns"))?;
        let columns = described.into_iter();
        Ok(Vec::from_iter(
            columns.map(|it| types::column(it.name, &it.type_name)),
        ))
    }

    async fn write(&mut self, statements: &[String]) -> Result<()> {
        for statement in statements {
            self.texts(statement).await?;
        }
        Ok(())
    }

    fn is_current(&self) -> bool {
        self.opened.elapsed() < LIFE
    }

    async fn abandon(self: Box<Self>) {
        if let Some(link) = &self.link
            && let Err(error) = self.client.cancel(link).await
        {
            tracing::warn!(%error, "an abandoned query is left to Trino's query.client.timeout");
        }
    }

    async fn close(self: Box<Self>) {}
}
