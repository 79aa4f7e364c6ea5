//! One side of a run: its connector, bound to what is read. Errors that pass through name the side.

mod motion;

use std::sync::Arc;

use crate::connect::{
    Bucket, Connector, Context, Database, Estimate, Grouping, HashFunction, Hashing, KeyRange,
    RowSink, RowStats, Scan, Selection, Slice, restarting,
};
use crate::model::{Result, Row};
use motion::Motion;

#[derive(Clone)]
pub(crate) struct Reader {
    pub database: Database,
    pub scan: Arc<Scan>,
    pub context: Context,
    pub estimate: Option<Estimate>,
    pub motion: Arc<Motion>,
}

impl Reader {
    pub(crate) async fn new(database: Database, scan: Scan, context: Context) -> Result<Self> {
        let reader = Self {
            database,
            scan: Arc::new(scan),
            context,
            estimate: None,
            motion: Arc::default(),
        };
        reader.estimated().await
    }

    async fn estimated(mut self) -> Result<Self> {
        self.estimate = self.placed(self.connector().estimate(&self.context, &self.scan).await)?;
        Ok(self)
    }

    /// A reader of the rows that have this value in the column that ranges are of.
    pub(crate) async fn pinned(&self, value: i128) -> Result<Self> {
        let mut reader = self.clone();
        Arc::make_mut(&mut reader.scan).pinned.push(value);
        reader.estimated().await
    }

    /// A reader of the key alone.
    pub(crate) fn keys_only(&self) -> Self {
        let scan = Scan {
            fields: self.scan.key().to_vec(),
            compared_width: self.scan.key_width,
            ..Scan::clone(&self.scan)
        };
        Self {
            scan: Arc::new(scan),
            ..self.clone()
        }
    }

    /// A reader whose queries can be told apart from this one's.
    pub(crate) fn part(&self) -> Self {
        Self {
            context: self.context.part(),
            ..self.clone()
        }
    }

    pub(crate) fn connector(&self) -> &dyn Connector {
        self.database.connector()
    }

    pub(crate) fn placed<T>(&self, result: Result<T>) -> Result<T> {
        result
            .map_err(|error| error.at(format!("{} ({})", self.context.side, self.scan.table.label)))
    }

    /// Whether a search may have missed a row that exists, or seen one twice.
    pub(crate) fn may_miscount(&self) -> bool {
        self.scan.is_narrowed() || self.motion.has_late_keys()
    }

    pub(crate) async fn fingerprint(&self, function: HashFunction) -> Result<Option<String>> {
        self.placed(
            self.connector()
                .fingerprint(&self.context, &self.scan, function)
                .await,
        )
    }

    pub(crate) async fn row_stats(&self) -> Result<Option<RowStats>> {
        self.placed(self.connector().row_stats(&self.context, &self.scan).await)
    }

    pub(crate) async fn check_unaltered(&self) -> Result<()> {
        let checking = self.connector().check_unaltered(&self.context, &self.scan);
        self.placed(checking.await)
    }

    pub(crate) async fn key_extent(&self) -> Result<Option<(i128, i128)>> {
        self.placed(self.connector().key_extent(&self.context, &self.scan).await)
    }

    pub(crate) async fn key_at(&self, range: KeyRange, rows: u64) -> Result<Option<i128>> {
        self.placed(
            self.connector()
                .key_at(&self.context, &self.scan, range, rows)
                .await,
        )
    }

    pub(crate) async fn cut(&self, slice: &Slice, rows: u64) -> Result<Option<Row>> {
        let cut = || self.connector().cut(&self.context, &self.scan, slice, rows);
        self.placed(restarting(cut).await)
    }

    pub(crate) async fn checksums(
        &self,
        selection: &Selection<'_>,
        hashing: &Hashing,
        grouping: Grouping,
    ) -> Result<Vec<Bucket>> {
        self.placed(
            self.connector()
                .checksums(&self.context, &self.scan, selection, hashing, grouping)
                .await,
        )
    }

    pub(crate) async fn send_rows(&self, selection: &Selection<'_>, sink: RowSink) -> Result<()> {
        self.placed(
            self.connector()
                .rows(&self.context, &self.scan, selection, sink)
                .await,
        )
    }

    /// Hands each selected row to `take`.
    pub(crate) async fn each_row(
        &self,
        selection: &Selection<'_>,
        take: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        self.receive(|sink| self.send_rows(selection, sink), take)
            .await
    }

    /// Hands each row that `send` puts into the sink to `take`.
    pub(crate) async fn receive<F>(
        &self,
        send: impl FnOnce(RowSink) -> F,
        mut take: impl FnMut(Row) -> Result<()>,
    ) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let (sink, mut batches) = RowSink::channel(&self.scan);
        let taking = async {
            while let Some(batch) = batches.recv().await {
                batch.into_iter().try_for_each(&mut take)?;
            }
            Ok(())
        };
        futures::try_join!(send(sink), taking).map(drop)
    }

    pub(crate) async fn count(&self, selection: &Selection<'_>) -> Result<u64> {
        self.placed(
            self.connector()
                .count(&self.context, &self.scan, selection)
                .await,
        )
    }

    pub(crate) async fn repeats_keys(&self) -> Result<bool> {
        self.placed(
            self.connector()
                .repeats_keys(&self.context, &self.scan)
                .await,
        )
    }

    pub(crate) async fn write(&self, statements: &[String]) -> Result<()> {
        self.connector().write(&self.context, statements).await
    }
}
