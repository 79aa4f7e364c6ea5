//! One run's queries, and their answers as the model's values.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::datatypes::{Int32Type, Int64Type};

use super::pairs::{DIFFERING, IN_DOUBT, cell, list, order};
use super::types::is_count;
use crate::connect::engines::spark::Client;
use crate::lake::{conform, unreadable};
use crate::model::{Algorithm, Cost, Error, Result, Row, Side, Sides, Value};
use crate::reconcile::plan::Plan;

const FAREWELL_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Session<'a> {
    pub client: Client,
    pub plan: &'a Plan,
    cost: Cost,
}

/// A row of [`DIFFERING`].
pub(super) struct Fetched {
    /// At least one side has a row.
    pub rows: Sides<Vec<Row>>,
    pub in_doubt: bool,
    pub is_repeated: bool,
}

impl<'a> Session<'a> {
    pub(super) fn new(client: Client, plan: &'a Plan) -> Self {
        let cost = Cost::default();
        Self { client, plan, cost }
    }

    pub(super) fn cost(&self, took: Duration) -> Cost {
        Cost {
            seconds: took.as_secs_f64(),
            algorithm: Algorithm::Joindiff,
            ..self.cost.clone()
        }
    }

    /// A small result.
    pub(super) async fn all(&mut self, sql: &str) -> Result<StructArray> {
        self.begin(sql);
        let batch = self.client.all(sql).await?;
        Ok(self.received(batch))
    }

    /// Hands on the first rows of [`DIFFERING`] that meet a condition, in order.
    pub(super) async fn each_pair(
        &mut self,
        condition: &str,
        most: Option<usize>,
        mut take: impl FnMut(Fetched) -> Result<()>,
    ) -> Result<()> {
        let width = self.plan.layout.compared_width;
        let cells = Side::BOTH
            .map(|side| list((0..width).map(|at| cell(side, at))))
            .join(", ");
        let limit = most.and_then(|most| i32::try_from(most).ok());
        let sql = format!(
            "SELECT state = {IN_DOUBT} AS in_doubt, repeated, in_source, in_target, {cells} \
             FROM {DIFFERING} WHERE {condition} ORDER BY {} LIMIT {}",
            order(self.plan),
            limit.map_or("ALL".to_owned(), |limit| limit.to_string())
        );
        self.begin(&sql);
        let mut answer = self.client.query(&sql).await?;
        while let Some(batch) = answer.next().await? {
            let batch = self.received(batch);
            let flags = |name: &str| {
                field(&batch, name)?
                    .as_boolean_opt()
                    .ok_or_else(|| odd(name))
            };
            let (in_doubt, repeated) = (flags("in_doubt")?, flags("repeated")?);
            let present = Sides::new(flags("in_source")?, flags("in_target")?);
            let source = self.rows(&batch, Side::Source, width)?;
            let target = self.rows(&batch, Side::Target, width)?;
            for (at, (source, target)) in source.into_iter().zip(target).enumerate() {
                let kept = |side, row| Vec::from_iter(present[side].value(at).then_some(row));
                let rows = Sides::new(kept(Side::Source, source), kept(Side::Target, target));
                self.cost.rows_fetched += (rows.source.len() + rows.target.len()) as u64;
                take(Fetched {
                    rows,
                    in_doubt: in_doubt.value(at),
                    is_repeated: repeated.value(at),
                })?;
            }
        }
        Ok(())
    }

    /// The first `width` compared cells of one side.
    pub(super) fn rows(&self, answer: &StructArray, side: Side, width: usize) -> Result<Vec<Row>> {
        let mut rows = vec![Row::new(); answer.len()];
        for at in 0..width {
            for (row, value) in rows.iter_mut().zip(self.values(answer, side, at)?) {
                row.push(value);
            }
        }
        Ok(rows)
    }

    /// Both sides of the compared cell `at`.
    pub(super) fn pairs(&self, answer: &StructArray, at: usize) -> Result<Vec<Sides<Value>>> {
        let source = self.values(answer, Side::Source, at)?.into_iter();
        let pairs = source.zip(self.values(answer, Side::Target, at)?);
        Ok(pairs
            .map(|(source, target)| Sides::new(source, target))
            .collect())
    }

    fn values(&self, answer: &StructArray, side: Side, at: usize) -> Result<Vec<Value>> {
        let codec = &self.plan.readers[side].codecs[at];
        let array = field(answer, &cell(side, at))?;
        let array = match &codec.data_type {
            stored if is_count(stored) => conform(array, stored)?,
            _ => Arc::clone(array),
        };
        Ok((0..array.len())
            .map(|row| codec.value(&array, row))
            .collect())
    }

    fn begin(&mut self, sql: &str) {
        tracing::debug!(sql, "asking Spark");
        self.cost.queries += 1;
    }

    fn received(&mut self, batch: RecordBatch) -> StructArray {
        let sizes = batch
            .columns()
            .iter()
            .map(|it| it.to_data().get_slice_memory_size());
        self.cost.bytes_fetched += sizes.flatten().sum::<usize>() as u64;
        batch.into()
    }

    /// Leaves nothing running or cached.
    pub(super) async fn end(self, may_be_running: bool) {
        if may_be_running {
            self.client.interrupt().await;
        }
        let uncache = format!("UNCACHE TABLE IF EXISTS {DIFFERING}");
        let uncached = tokio::time::timeout(FAREWELL_TIMEOUT, self.client.all(&uncache)).await;
        if !matches!(uncached, Ok(Ok(_))) {
            tracing::warn!("the cluster may still have the differing rows in its cache");
        }
        self.client.release().await;
    }
}

pub(super) fn field<'a>(answer: &'a StructArray, name: &str) -> Result<&'a ArrayRef> {
    answer.column_by_name(name).ok_or_else(|| odd(name))
}

/// A number in an answer of one row.
pub(super) fn count(answer: &StructArray, name: &str) -> Result<u64> {
    let counts = field(answer, name)?.as_primitive_opt::<Int64Type>();
    let count = counts.and_then(|counts| counts.iter().next()?);
    count
        .and_then(|count| count.try_into().ok())
        .ok_or_else(|| odd(name))
}

/// The rows that a list holds in an answer of one row.
pub(super) fn listed(answer: &StructArray, name: &str) -> Result<StructArray> {
    let lists = field(answer, name)?.as_list_opt::<i32>();
    let list = lists.and_then(|lists| lists.iter().next()?);
    list.and_then(|list| list.as_struct_opt().cloned())
        .ok_or_else(|| odd(name))
}

pub(super) fn places(answer: &StructArray) -> Result<&[i32]> {
    let places = field(answer, "place")?.as_primitive_opt::<Int32Type>();
    Ok(&places.ok_or_else(|| odd("place"))?.values()[..])
}

pub(super) fn odd(name: &str) -> Error {
    unreadable(format_args!("the server's answer has no usable {name}"))
}
