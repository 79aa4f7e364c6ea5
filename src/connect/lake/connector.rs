//! The [`Connector`] of every [`Catalog`].

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use chrono_tz::Tz;

use super::opened::Opened;
use super::reading::Reading;
use crate::connect::context::Meter;
use crate::connect::{
    Bucket, ConnectionSettings, Connector, Context, Estimate, ExplainedQuery, Grouping,
    HashFunction, Hashing, Lookup, Relation, RowSink, Scan, Selection, Slice, SqlConnector,
    TableInfo, TableKind, TableName, Usage, local,
};
use crate::lake::{self, Catalog};
use crate::model::{Column, Error, Result, Row, Timestamp, Value};

pub(super) struct LakeConnector {
    engine: &'static str,
    pub catalog: Arc<dyn Catalog>,
    zone: Tz,
    meter: Arc<Meter>,
}

impl LakeConnector {
    pub(super) fn new(catalog: Arc<dyn Catalog>, settings: &ConnectionSettings) -> Self {
        Self {
            engine: settings.address.engine.name,
            catalog,
            zone: settings.zone,
            meter: Arc::clone(&settings.meter),
        }
    }

    fn cannot(&self, what: &str) -> Error {
        Error::invalid(format!("{what} needs a SQL database, not {}", self.engine))
    }
}

/// A read as `--explain` shows it.
fn explained(context: &Context, scan: &Scan, reading: &Reading) -> Result<ExplainedQuery> {
    let columns = Vec::from_iter(scan.fields.iter().map(|field| field.column.name.as_str()));
    let filters = scan.own_filter.iter().chain(&scan.shared_filter);
    let window = scan.updated_since.as_ref();
    let (read, all) = (
        reading.parts.len(),
        Opened::of(&scan.table)?.dataset.parts(),
    );
    let mut steps = vec![format!("read {read} of {all} parts in this process")];
    steps.extend(filters.map(|filter| format!("filter: {filter}")));
    steps.extend(window.map(|(column, cutoff)| format!("window: {} from {cutoff}", column.name)));
    let (columns, table) = (columns.join(", "), &scan.table.reference);
    Ok(ExplainedQuery {
        side: context.side.to_string(),
        sql: format!("SELECT {columns} FROM {table}"),
        plan: steps.join("\n"),
    })
}

#[async_trait]
impl Connector for LakeConnector {
    fn is_local(&self) -> bool {
        true
    }

    fn sql(&self, purpose: &str) -> Result<&SqlConnector> {
        Err(self.cannot(purpose))
    }

    async fn tables(&self, _: &Context) -> Result<Vec<TableName>> {
        let table = |entry: lake::Entry| TableName {
            visible: entry.namespace.is_empty(),
            schema: entry.namespace,
            name: entry.name,
            written: entry.written,
            kind: if entry.is_table {
                TableKind::Table
            } else {
                TableKind::OtherFile
            },
            ..TableName::default()
        };
        Ok(self
            .catalog
            .tables()
            .await?
            .into_iter()
            .map(table)
            .collect())
    }

    async fn describe(&self, _: &Context, relation: &Relation) -> Result<TableInfo> {
        let dataset = match relation {
            Relation::Named(name) | Relation::Listed(name) => self.catalog.open(name).await?,
            Relation::Query(sql) => lake::query(sql, self.catalog.as_ref(), self.zone).await?,
        };
        Ok(TableInfo {
            is_query: matches!(relation, Relation::Query(_)),
            ..TableInfo::of_dataset(dataset, self.zone)
        })
    }

    async fn version(&self, name: &str) -> Result<Option<String>> {
        self.catalog.version(name).await
    }

    async fn compute(
        &self,
        _: &Context,
        table: &mut TableInfo,
        sql: &[&str],
    ) -> Result<Vec<Column>> {
        table.compute(sql)
    }

    async fn clock(&self, _: &Context) -> Result<Option<Timestamp>> {
        Ok(None)
    }

    async fn estimate(&self, _: &Context, scan: &Scan) -> Result<Option<Estimate>> {
        let dataset = &Opened::of(&scan.table)?.dataset;
        let parts = Reading::new(scan, &Selection::default())?.parts;
        let examined: Option<u64> = parts.iter().map(|part| dataset.rows(*part)).sum();
        Ok(examined
            .zip(dataset.total_rows())
            .map(|(examined, total)| Estimate {
                matching: examined,
                examined,
                total,
            }))
    }

    fn can_hash(&self, _: &Scan, function: HashFunction) -> bool {
        function != HashFunction::Native
    }

    async fn fingerprint(
        &self,
        _: &Context,
        _: &Scan,
        function: HashFunction,
    ) -> Result<Option<String>> {
        Ok(local::fingerprint(function))
    }

    fn can_cut(&self, _: &Scan) -> bool {
        true
    }

    async fn cut(&self, _: &Context, scan: &Scan, slice: &Slice, rows: u64) -> Result<Option<Row>> {
        let part = Opened::of(&scan.table)?.cut(slice, rows);
        Ok(part.map(|part| vec![Value::Int(part as i64)]))
    }

    fn lookup(&self, _: &Scan) -> Lookup {
        Lookup::Filtered
    }

    async fn checksums(
        &self,
        context: &Context,
        scan: &Scan,
        selection: &Selection<'_>,
        hashing: &Hashing,
        grouping: Grouping,
    ) -> Result<Vec<Bucket>> {
        local::checksums(self, context, scan, selection, hashing, grouping).await
    }

    async fn rows(
        &self,
        context: &Context,
        scan: &Scan,
        selection: &Selection<'_>,
        mut sink: RowSink,
    ) -> Result<()> {
        if !selection.ranges.is_empty() || selection.without_twin_in.is_some() {
            return Err(self.cannot("reading a range of keys, or a join,"));
        }
        let reading = Reading::new(scan, selection)?;
        if let Some(gate) = &context.gate
            && !gate.admits(explained(context, scan, &reading)?).await?
        {
            return Ok(());
        }
        let (started, _stop_when_dropped) = (Instant::now(), reading.stop.clone().drop_guard());
        let read = move || reading.send(&mut sink).map(|()| sink.received());
        let (rows, bytes) = lake::blocking(read).await?;
        let usage = Usage::of_query(started.elapsed(), rows, bytes);
        context.charge(usage);
        self.meter.add(usage);
        Ok(())
    }

    async fn close(&self) {}
}
