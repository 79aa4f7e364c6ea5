//! A query's result, which is whole only once the server has said so.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use tonic::Streaming;

use super::errors::translate;
use super::link::{Link, method};
use super::messages::{self, ArrowBatch, Response};
use crate::connect::sql::unreadable;
use crate::model::{Error, ErrorKind, Result};

/// How often in a row the stream may break before the query is given up.
const MOST_BREAKS: u64 = 3;
/// A server ends a healthy stream after minutes, to be asked for the rest.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Answer {
    link: Arc<Link>,
    operation: String,
    responses: Streaming<Response>,
    last_response: Option<String>,
    rows: i64,
}

impl Answer {
    pub(super) fn new(link: Arc<Link>, operation: String, responses: Streaming<Response>) -> Self {
        Self {
            link,
            operation,
            responses,
            last_response: None,
            rows: 0,
        }
    }

    /// `None` once the result is complete. Even a result without rows has a batch.
    pub(crate) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let response = self.response().await?;
            self.last_response = Some(response.id);
            if let Some(batch) = response.batch {
                return self.decode(&batch).map(Some);
            }
            if response.complete.is_some() {
                let release = messages::ReleaseExecute {
                    session: self.link.session.clone(),
                    user: self.link.user.clone(),
                    operation: self.operation.clone(),
                    all: Some(()),
                };
                self.link.tell(method!("ReleaseExecute"), release).await;
                return Ok(None);
            }
        }
    }

    /// Where the stream ends or breaks, the server is asked to go on after the last response.
    async fn response(&mut self) -> Result<Response> {
        let mut breaks = 0;
        loop {
            let waiting = tokio::time::Instant::now();
            let fault = match self.responses.message().await {
                Ok(Some(response)) => return Ok(response),
                Ok(None) if waiting.elapsed() >= SHORTEST_WAIT => None,
                Ok(None) => Some(Error::new(ErrorKind::Connection, "the result ended early")),
                Err(status) => Some(translate(&status)),
            };
            match fault {
                None => breaks = 0,
                Some(error) if error.kind() == ErrorKind::Connection && breaks < MOST_BREAKS => {
                    tokio::time::sleep(Duration::from_millis(500 * breaks)).await;
                    breaks += 1;
                }
                Some(error) => return Err(error),
            }
            let reattach = messages::Reattach {
                session: self.link.session.clone(),
                user: self.link.user.clone(),
                operation: self.operation.clone(),
                last_response: self.last_response.clone(),
            };
            match self.link.stream(method!("ReattachExecute"), reattach).await {
                Ok(responses) => self.responses = responses,
                // The old stream is at its end, which counts as one more break.
                Err(error) if error.kind() == ErrorKind::Connection && breaks < MOST_BREAKS => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn decode(&mut self, batch: &ArrowBatch) -> Result<RecordBatch> {
        let reader = StreamReader::try_new(&batch.data[..], None).map_err(not_arrow)?;
        let schema = reader.schema();
        let parts = reader.collect::<Result<Vec<_>, _>>().map_err(not_arrow)?;
        let rows = concatenated(&schema, &parts)?;
        if rows.num_rows() as i64 != batch.rows || batch.start.is_some_and(|at| at != self.rows) {
            return Err(unreadable("one result: rows are missing or repeated"));
        }
        self.rows += batch.rows;
        Ok(rows)
    }
}

pub(super) fn concatenated(schema: &SchemaRef, batches: &[RecordBatch]) -> Result<RecordBatch> {
    match batches {
        [only] => Ok(only.clone()),
        _ => arrow::compute::concat_batches(schema, batches).map_err(not_arrow),
    }
}

fn not_arrow(error: arrow::error::ArrowError) -> Error {
    unreadable(format_args!("Arrow ({error})"))
}
