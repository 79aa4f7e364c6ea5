//! The same comparison on a Spark cluster.
//!
//! The plan is made here, from the files' footers. Spark pairs the rows ([`pairs`]) and judges each
//! pair of cells by SQL that may also answer "in doubt" ([`criteria`]). It keeps the rows that are
//! not equal, from which come the counts ([`counts`]) and the samples ([`samples`]). Rows in doubt
//! are fetched and judged by the model's rules ([`listing`]), so SQL never has to guess.

mod counts;
mod criteria;
mod files;
mod listing;
mod pairs;
mod samples;
mod session;
mod types;

use std::sync::Arc;
use std::time::Instant;

use chrono_tz::Tz;
use tokio_util::sync::CancellationToken;

use self::counts::Counts;
use self::pairs::{DIFFERING, PairedRows, view};
use self::session::Session;
use super::plan::Plan;
use super::report::ReportBuilder;
use super::{Input, Listener, Reconcile, ReconcileProgress, Stage};
use crate::compare::Options;
use crate::connect::SideOptions;
use crate::connect::engines::spark::{Client, DataSource, Server};
use crate::lake::{ParquetSet, stopped};
use crate::model::{Error, ErrorKind, Report, Result, Side, Sides};

/// Besides what every session pins.
const SETTINGS: [(&str, &str); 6] = [
    ("spark.sql.legacy.parquet.nanosAsLong", "true"),
    ("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED"),
    ("spark.sql.parquet.int96RebaseModeInRead", "CORRECTED"),
    ("spark.sql.parquet.int96TimestampConversion", "false"),
    // A difference of decimals is then exact or NULL.
    ("spark.sql.decimalOperations.allowPrecisionLoss", "false"),
    // A few differing rows then take a few partitions.
    (
        "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning",
        "true",
    ),
];

pub(super) struct Cluster {
    server: Server,
    files: Sides<DataSource>,
    /// Only where case alone tells two columns apart: filters ignore it otherwise.
    is_case_sensitive: bool,
    pairs: PairedRows,
}

impl Reconcile {
    /// As [`Reconcile::new`], with filters in Spark's SQL. It refuses what Spark would answer otherwise.
    pub(crate) async fn on_spark(
        server: Server,
        sets: &Sides<ParquetSet>,
        filters: Sides<Option<&str>>,
        options: &Options,
    ) -> Result<Self> {
        files::check_buckets(sets)?;
        let inputs = Sides::from_fn(|side| Input {
            dataset: Arc::clone(&sets[side].dataset),
            zone: Tz::UTC,
            options: SideOptions::default(),
        });
        let unfiltered = Options {
            filter: None,
            ..options.clone()
        };
        let mut reconcile = Self::new(inputs, &unfiltered).await?;
        reconcile.plan.hides_errors = !options.mask.is_empty();
        let plan = &reconcile.plan;
        let files = |side: Side| {
            files::for_spark(&sets[side], &plan.readers[side].codecs).map_err(|it| it.at(side))
        };
        reconcile.cluster = Some(Cluster {
            server,
            files: Sides::new(files(Side::Source)?, files(Side::Target)?),
            is_case_sensitive: sets.iter().any(files::needs_case),
            pairs: PairedRows::new(plan, filters, options.filter.as_deref())?,
        });
        Ok(reconcile)
    }
}

impl Cluster {
    /// Blocks until there is a report, or until the cluster has been told to stop.
    pub(super) fn run(
        &self,
        plan: &Plan,
        progress: &ReconcileProgress,
        stop: &CancellationToken,
        listener: Option<Listener<'_>>,
    ) -> Result<Report> {
        let started = Instant::now();
        let case = self.is_case_sensitive.to_string();
        let options = [&SETTINGS[..], &[("spark.sql.caseSensitive", case.as_str())]].concat();
        let run = async {
            let client = stop.run_until_cancelled(Client::connect(&self.server, &options));
            let mut session = Session::new(client.await.ok_or_else(stopped)??, plan);
            let built = self.compare(&mut session, progress, listener);
            let built = stop.run_until_cancelled(built).await;
            let cost = session.cost(started.elapsed());
            session.end(!matches!(built, Some(Ok(_)))).await;
            Ok(built.ok_or_else(stopped)??.into_report(cost))
        };
        let report: Result<Report> = tokio::runtime::Handle::current().block_on(run);
        report.map_err(|error| (self.server.scrubber.scrub_error(error)).at(self.server.label()))
    }

    async fn compare<'a>(
        &self,
        session: &mut Session<'a>,
        progress: &ReconcileProgress,
        listener: Option<Listener<'_>>,
    ) -> Result<ReportBuilder<'a>> {
        let enter = |step| {
            tracing::info!("Spark is {step}");
            progress.enter(Stage::OnSpark(step));
        };
        enter("looking for repeated keys");
        let keys_repeat = self.open_files(session).await?;
        enter("comparing the rows");
        let differing = self.pairs.differing(keys_repeat);
        (session.all(&format!("CACHE TABLE {DIFFERING} AS {differing}"))).await?;
        enter("counting the differences");
        let mut counts = Counts::fetch(session, &self.pairs).await?;
        let differences = samples::fetch(session, &mut counts).await?;
        let evidence = samples::evidence(session, counts.rows).await?;
        let mut report = ReportBuilder::new(session.plan, counts.rows, counts.columns, differences);
        report.evidence = evidence;
        report.repeated_keys = counts.repeated_keys;
        if counts.in_doubt > 0 || (listener.is_some() && counts.rows.different() > 0) {
            enter("sending whole rows");
            listing::go_through(session, &mut report, listener).await?;
        }
        Ok(report)
    }

    /// Makes sure that the cluster sees our files, and says whether a key repeats in them.
    async fn open_files(&self, session: &mut Session<'_>) -> Result<bool> {
        for side in Side::BOTH {
            let created = session
                .client
                .create_view(view(side), self.files[side].clone());
            created.await.map_err(|error| match error.kind() {
                ErrorKind::NotFound => error.at("the cluster must see the same files").at(side),
                ErrorKind::Query => error.at(side),
                _ => error,
            })?;
        }
        let key_counts = session.all(&self.pairs.key_counts()).await?;
        for side in Side::BOTH {
            let dataset = &session.plan.readers[side].dataset;
            let seen = session::count(&key_counts, view(side))?;
            if let Some(rows) = dataset.total_rows().filter(|rows| *rows != seen) {
                let message = format!(
                    "{side}: {} has {rows} rows here, and {seen} as the cluster reads it",
                    dataset.label()
                );
                return Err(Error::new(ErrorKind::Io, message));
            }
        }
        Ok(session::count(&key_counts, "repeated")? > 0)
    }
}
