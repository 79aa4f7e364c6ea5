//! The [`Connector`] of every SQL engine.

use std::sync::Arc;

use async_trait::async_trait;
use chrono_tz::Tz;

use super::pool::Pool;
use super::proof::{Proofs, is_refusal};
use super::statements::Statements;
use super::{
    Asker, Dialect, Edits, SqlEngine, Texts, definition, hidden_rows, list, lookup, resolve,
    unreadable,
};
use crate::connect::{
    Bucket, Concatenation, ConnectionSettings, Connector, Context, Estimate, ExplainedQuery, Feed,
    Grouping, HashFunction, Hashing, KeyRange, Lookup, Mark, Relation, RowSink, RowStats, Scan,
    Selection, Slice, Structure, TableInfo, TableName, local,
};
use crate::model::{Column, Error, ErrorKind, Result, Row, Timestamp, Value};

/// An [`SqlEngine`] behind a pool of connections.
pub(crate) struct SqlConnector {
    pub(super) engine: Arc<dyn SqlEngine>,
    pub(super) dialect: Arc<dyn Dialect>,
    pub(super) pool: Pool,
    proofs: Proofs,
}

impl SqlConnector {
    pub(in crate::connect) fn open(
        engine: impl SqlEngine + Dialect,
        settings: &ConnectionSettings,
    ) -> Arc<dyn Connector> {
        let engine = Arc::new(engine);
        Arc::new(Self::new(engine.clone(), engine, settings))
    }

    pub(in crate::connect) fn new(
        engine: Arc<dyn SqlEngine>,
        dialect: Arc<dyn Dialect>,
        settings: &ConnectionSettings,
    ) -> Self {
        Self {
            pool: Pool::new(Arc::clone(&engine), Arc::clone(&dialect), settings),
            engine,
            dialect,
            proofs: Proofs::default(),
        }
    }

    pub(super) fn engine(&self) -> &'static str {
        self.pool.settings().address.engine.name
    }

    fn statements<'a>(&'a self, scan: &'a Scan) -> Statements<'a> {
        Statements {
            dialect: self.dialect.as_ref(),
            scan,
            hashes_locally: self.engine.is_local(),
        }
    }

    pub(super) fn asker<'a>(&'a self, context: &'a Context) -> Asker<'a> {
        Asker {
            pool: &self.pool,
            context,
        }
    }

    /// Whether a query that reads the table may run now.
    async fn admit(&self, context: &Context, sql: &str) -> Result<bool> {
        if let Some(gate) = &context.gate {
            let plan = self.pool.texts(context, &self.dialect.explain(sql)).await?;
            let lines = Vec::from_iter(plan.iter().map(|step| self.dialect.plan_line(step)));
            let query = ExplainedQuery {
                side: context.side.to_string(),
                sql: sql.to_owned(),
                plan: lines.join("\n"),
            };
            if !gate.admits(query).await? {
                return Ok(false);
            }
        }
        self.pool.wait_for_replica(context).await?;
        Ok(true)
    }

    async fn read_texts(&self, context: &Context, scan: &Scan, sql: &str) -> Result<Texts> {
        if self.admit(context, sql).await? {
            self.pool.texts(&context.reading(scan), sql).await
        } else {
            Ok(Vec::new())
        }
    }

    async fn read_rows(
        &self,
        context: &Context,
        scan: &Scan,
        sql: &str,
        columns: &[&Column],
        sink: RowSink,
    ) -> Result<()> {
        if self.admit(context, sql).await? {
            self.pool
                .rows(&context.reading(scan), sql, columns, sink)
                .await
        } else {
            Ok(())
        }
    }

    async fn describe_query(&self, asker: &Asker<'_>, query: &str) -> Result<TableInfo> {
        let query = query.trim().trim_end_matches(';');
        // The line break ends a comment at the end of the user's text.
        let reference = format!("({query}\n) AS rowdrift_query");
        Ok(TableInfo {
            label: "the query".to_owned(),
            columns: self.engine.columns_of(asker, &reference).await?,
            reference,
            is_query: true,
            is_derived: true,
            ..TableInfo::default()
        })
    }

    /// Whether the plan for a table or subquery shows row-level security.
    async fn has_row_policy(&self, asker: &Asker<'_>, reference: &str) -> Result<bool> {
        let Some((explain, signs)) = self.engine.row_policy_signs() else {
            return Ok(false);
        };
        let query = format!("{explain} SELECT * FROM {reference}");
        let plan = asker.ask(&query).await?;
        let mut cells = plan.iter().flat_map(|step| step.0.iter().flatten());
        Ok(cells.any(|cell| signs.iter().any(|sign| cell.contains(sign))))
    }
}

/// What only a database with SQL can do.
impl SqlConnector {
    /// The lowest and highest value of [`Scan::range_column`], whatever the filters.
    pub(crate) async fn key_extent(
        &self,
        context: &Context,
        scan: &Scan,
    ) -> Result<Option<(i128, i128)>> {
        let query = self.statements(scan).key_extent();
        let rows = self.read_texts(context, scan, &query).await?;
        let ends = rows.first().filter(|row| row.get(0).is_some());
        ends.map(|row| Ok((row.parse(0)?, row.parse(1)?)))
            .transpose()
    }

    /// That column's value `rows` rows into a range, if the range is that long.
    pub(crate) async fn key_at(
        &self,
        context: &Context,
        scan: &Scan,
        range: KeyRange,
        rows: u64,
    ) -> Result<Option<i128>> {
        let query = self.statements(scan).key_at(range, rows);
        let rows = self.read_texts(context, scan, &query).await?;
        rows.first().map(|row| row.parse(0)).transpose()
    }

    /// The value of the key's first column `rows` rows into [`Scan::between`], as it is stored.
    pub(crate) async fn value_at(
        &self,
        context: &Context,
        scan: &Scan,
        rows: u64,
    ) -> Result<Option<Value>> {
        let (sink, batches) = RowSink::unconverted();
        let (query, column) = (
            self.statements(scan).value_at(rows)?,
            &scan.fields[0].column,
        );
        self.read_rows(context, scan, &query, &[column], sink)
            .await?;
        Ok(batches.only_row().await.and_then(|mut row| row.pop()))
    }

    /// Whether the server can keep this column's large values to itself.
    pub(crate) fn abridges(&self, column: &Column) -> bool {
        self.dialect.fetch_abridged(column).is_some()
    }

    /// Whether [`Scan::between`] can have this end.
    pub(crate) fn can_bound(&self, scan: &Scan, value: &Value) -> bool {
        (self.dialect.literal(&scan.fields[0].column, value)).is_some()
    }

    /// Counts the scan's rows; `None` if the query was not run.
    pub(crate) async fn row_stats(
        &self,
        context: &Context,
        scan: &Scan,
    ) -> Result<Option<RowStats>> {
        let with_ends = self.can_read_ranges(scan);
        let query = self.statements(scan).row_stats(with_ends)?;
        let rows = self.read_texts(context, scan, &query).await?;
        let Some(row) = rows.first() else {
            return Ok(None);
        };
        let extent = row.parse(2).ok().zip(row.parse(3).ok());
        Ok(Some(RowStats {
            rows: row.parse(0)?,
            extent: extent.filter(|_| row.get(0) == row.get(1)),
        }))
    }

    pub(crate) async fn count(
        &self,
        context: &Context,
        scan: &Scan,
        selection: &Selection<'_>,
    ) -> Result<u64> {
        let query = self.statements(scan).select("count(*)", selection)?;
        let rows = self.read_texts(context, scan, &query).await?;
        rows.first().map_or(Ok(0), |row| row.parse(0))
    }

    /// Whether [`Selection::without_twin_in`] can be used between these two scans.
    pub(crate) fn can_join(&self, scan: &Scan, other: &Scan) -> bool {
        self.statements(scan).can_join(other)
    }

    /// Whether [`Selection::left_out`] finds every spelling of a key.
    pub(crate) fn knows_same_keys(&self, scan: &Scan) -> bool {
        self.statements(scan).knows_same_keys()
    }

    /// Whether any key occurs twice.
    pub(crate) async fn repeats_keys(
        &self,
        context: &Context,
        scan: &Scan,
        selection: &Selection<'_>,
    ) -> Result<bool> {
        let query = self.statements(scan).repeated_key(selection)?;
        Ok(!self.read_texts(context, scan, &query).await?.is_empty())
    }

    pub(crate) async fn feed(&self) -> Result<Box<dyn Feed>> {
        let password = self.pool.settings().password().await?;
        self.engine.feed(password.as_ref()).await
    }

    /// Writes statements that change a table of this engine.
    pub(crate) fn edits(&self) -> Result<Edits<'_>> {
        let script = self.dialect.scripting().ok_or_else(|| {
            Error::invalid(format!(
                "neither a repair script nor a table of differences can be written for {}",
                self.engine()
            ))
        })?;
        let dialect = self.dialect.as_ref();
        Ok(Edits { dialect, script })
    }

    /// Runs statements that write. Only `--materialize-to-table` may call this.
    pub(crate) async fn write(&self, context: &Context, statements: &[String]) -> Result<()> {
        self.pool.write(context, statements).await
    }
}

#[async_trait]
impl Connector for SqlConnector {
    fn sql(&self, _purpose: &str) -> Result<&SqlConnector> {
        Ok(self)
    }

    fn is_local(&self) -> bool {
        self.engine.is_local()
    }

    fn is_warehouse(&self) -> bool {
        self.dialect.is_warehouse()
    }

    async fn tables(&self, context: &Context) -> Result<Vec<TableName>> {
        self.listing(context).await
    }

    async fn may_hide_tables(&self, context: &Context, schema: &str) -> Result<bool> {
        self.engine
            .may_hide_tables(&self.asker(context), schema)
            .await
    }

    async fn structure(&self, context: &Context, table: &TableInfo) -> Result<Structure> {
        self.engine.structure(&self.asker(context), table).await
    }

    async fn describe(&self, context: &Context, relation: &Relation) -> Result<TableInfo> {
        let asker = self.asker(context);
        let mut table = match relation {
            Relation::Query(query) => self.describe_query(&asker, query).await?,
            Relation::Named(name) | Relation::Listed(name) => {
                let exactly = matches!(relation, Relation::Listed(_));
                let listed = resolve::resolve(self.engine.as_ref(), &asker, name, exactly).await?;
                let label = format!("table {:?}", resolve::label(&listed));
                let mut table = match self.engine.describe(&asker, &listed).await {
                    Err(error) if error.kind() == ErrorKind::Locked => return Err(error.at(label)),
                    table => table?,
                };
                if table.reference.is_empty() {
                    table.reference = listed.reference(|part| self.dialect.quote(part));
                }
                TableInfo {
                    label,
                    alias: Some(self.dialect.quote(&listed.name)),
                    is_derived: listed.is_view,
                    place: [listed.schema, listed.name],
                    ..table
                }
            }
        };
        if !context.visible_rows_only && self.has_row_policy(&asker, &table.reference).await? {
            let what = format!("a policy applies to {}", table.label);
            return Err(hidden_rows(&what, "use an account to which none applies"));
        }
        for column in &mut table.columns {
            column.zone = self.pool.settings().zone;
        }
        Ok(table)
    }

    async fn compute(
        &self,
        context: &Context,
        table: &mut TableInfo,
        sql: &[&str],
    ) -> Result<Vec<Column>> {
        let asker = self.asker(context);
        let selected = sql
            .iter()
            .enumerate()
            .map(|(at, sql)| format!("({sql}\n) AS c{at}"));
        let query = format!(
            "(SELECT {} FROM {}) AS rowdrift_computed",
            list(selected),
            table.all_rows()
        );
        let columns = self.engine.columns_of(&asker, &query).await;
        let mut columns = columns.map_err(|error| error.at("an expression"))?;
        if columns.len() != sql.len() {
            return Err(Error::invalid("an expression must give one value"));
        }
        if !context.visible_rows_only && self.has_row_policy(&asker, &query).await? {
            return Err(hidden_rows(
                "a policy applies to an expression",
                "use an account to which none applies",
            ));
        }
        for column in &mut columns {
            column.zone = self.pool.settings().zone;
        }
        Ok(columns)
    }

    async fn clock(&self, context: &Context) -> Result<Option<Timestamp>> {
        let Some(query) = self.engine.clock_query() else {
            return Ok(None);
        };
        let now = self.pool.texts(context, query).await?;
        now.first()
            .and_then(|row| Timestamp::parse(row.text(0), Tz::UTC))
            .map(Some)
            .ok_or_else(|| unreadable("the time"))
    }

    async fn estimate(&self, context: &Context, scan: &Scan) -> Result<Option<Estimate>> {
        let (asker, statements) = (self.asker(context), self.statements(scan));
        let query = statements.select("1", &Selection::default())?;
        let unfiltered = format!("SELECT 1 FROM {}", statements.unfiltered());
        // No planner is asked there, which would find the fault in a filter.
        if let Some(trial) = statements.trial_of_filters() {
            self.pool.texts(context, &trial).await?;
        }
        let estimate = |query| self.engine.estimate(&asker, &scan.table, query);
        let Some(planned) = estimate(&query).await? else {
            return Ok(None);
        };
        let whole = match query == unfiltered {
            true => None,
            false => estimate(&unfiltered).await?,
        };
        let (matching, total) = (planned.rows, whole.unwrap_or(planned).rows);
        Ok(Some(Estimate {
            matching,
            examined: if planned.scans_table { total } else { matching },
            total,
        }))
    }

    fn can_hash(&self, scan: &Scan, function: HashFunction) -> bool {
        if self.engine.is_local() {
            return function != HashFunction::Native;
        }
        let hashing = Hashing { function, salt: 0 };
        self.statements(scan)
            .hash(scan.compared(), &hashing)
            .is_ok()
    }

    fn concatenation(&self, scan: &Scan) -> Concatenation {
        self.dialect.concatenation(scan)
    }

    async fn fingerprint(
        &self,
        context: &Context,
        scan: &Scan,
        function: HashFunction,
    ) -> Result<Option<String>> {
        if let Some(known) = self.dialect.known_values(scan) {
            let hashing = Hashing { function, salt: 0 };
            let Ok(hash) = self.statements(&known).hash(known.compared(), &hashing) else {
                return Ok(None);
            };
            let holds = self.proofs.hold(self, context, &known, (function, &hash));
            return Ok(holds.await?.then(|| local::fingerprint(function)).flatten());
        }
        let Some(query) = self.dialect.fingerprint_query(function) else {
            return Ok(local::fingerprint(function).filter(|_| self.engine.is_local()));
        };
        let answer = match self.pool.texts(context, &query).await {
            Ok(rows) => rows.first().map(|row| row.text(0).to_owned()),
            Err(error) if is_refusal(&error) => None,
            Err(error) => return Err(error),
        };
        Ok(answer
            .filter(|answer| local::fingerprint(function).is_none_or(|known| known == *answer)))
    }

    fn can_read_ranges(&self, scan: &Scan) -> bool {
        let leading = scan.key()[..=scan.pinned.len()].iter();
        let names = Vec::from_iter(leading.map(|field| field.column.name.clone()));
        let column = &scan.range_column().column;
        self.dialect.is_plain_integer(column)
            && !scan.range_column().is_count()
            && (self.is_warehouse()
                || (scan.table.indexes.iter()).any(|index| index.columns.starts_with(&names)))
    }

    async fn check_unaltered(&self, context: &Context, scan: &Scan) -> Result<()> {
        let table = &scan.table;
        match &table.definition {
            Some(definition) => definition.check(&self.asker(context), scan).await,
            None if table.is_query && !self.dialect.is_warehouse() => {
                let now = self.pool.columns_of(context, &table.reference).await?;
                definition::check_columns(scan, &table.columns, &now)
            }
            None => Ok(()),
        }
    }

    async fn mark<'a>(&'a self, context: &'a Context, scan: &Scan) -> Result<Option<Mark<'a>>> {
        self.engine.mark(self.asker(context), scan).await
    }

    fn can_cut(&self, scan: &Scan) -> bool {
        let table = self.statements(scan).sliced_table();
        table.storage.is_some() || !self.dialect.slice_order(&table).is_empty()
    }

    async fn cut(
        &self,
        context: &Context,
        scan: &Scan,
        slice: &Slice,
        rows: u64,
    ) -> Result<Option<Row>> {
        let table = self.statements(scan).sliced_table();
        let order = self.dialect.slice_order(&table);
        if order.is_empty() {
            return Ok(table.storage.and_then(|it| slice.cut_storage(it, rows)));
        }
        let (sink, batches) = RowSink::unconverted();
        let query = self.statements(scan).cut(&order, slice, rows)?;
        self.read_rows(context, scan, &query, &order, sink).await?;
        let bound = batches.only_row().await;
        Ok(bound.filter(|bound| Some(bound) != slice.up_to.as_ref()))
    }

    fn lookup(&self, scan: &Scan) -> Lookup {
        lookup::cost(self.dialect.as_ref(), scan)
    }

    async fn checksums(
        &self,
        context: &Context,
        scan: &Scan,
        selection: &Selection<'_>,
        hashing: &Hashing,
        grouping: Grouping,
    ) -> Result<Vec<Bucket>> {
        if self.engine.is_local() {
            return local::checksums(self, context, scan, selection, hashing, grouping).await;
        }
        let (query, groups) = self
            .statements(scan)
            .checksums(selection, hashing, grouping)?;
        let mut context = context.clone();
        context.groups_into_buckets = groups;
        let rows = self.read_texts(&context, scan, &query).await?;
        rows.iter()
            .map(|row| {
                Ok(Bucket {
                    id: row.parse(0)?,
                    rows: row.parse(1)?,
                    checksum: row.parse(2)?,
                })
            })
            .collect()
    }

    async fn rows(
        &self,
        context: &Context,
        scan: &Scan,
        selection: &Selection<'_>,
        mut sink: RowSink,
    ) -> Result<()> {
        if let Some(hashes) = selection.key_hashes.filter(|_| self.engine.is_local()) {
            let (hashes, key) = (hashes.clone(), scan.key().to_vec());
            sink.keep_only(move |row| local::is_among(&hashes, &key, row));
        }
        let columns: Vec<&Column> = scan.fields.iter().map(|field| &field.column).collect();
        let query = self.statements(scan).rows(selection)?;
        self.read_rows(context, scan, &query, &columns, sink).await
    }

    async fn close(&self) {
        self.pool.close().await;
    }
}
