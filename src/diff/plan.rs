//! All that is settled about a run before any row is read.

use std::sync::Arc;

use super::log::latest_rows;
use super::reader::Reader;
use super::study::Subject;
use super::window::AgeWindow;
use super::{Diff, Purpose};
use crate::compare::{Options, RowLayout, Studies};
use crate::connect::{Between, Context, Database, Scan, Table};
use crate::model::{Algorithm, ColumnType, Error, Result, Rule, Side, Sides};

pub(crate) struct Plan {
    pub tables: Sides<Table>,
    pub options: Options,
    pub purpose: Purpose,
    pub layout: RowLayout,
    pub window: AgeWindow,
    /// These read whole rows.
    pub readers: Sides<Reader>,
    /// These read what the search compares, which may be the key alone.
    pub searchers: Sides<Reader>,
    pub threads: usize,
}

/// What the catalogs say of a comparison.
#[derive(Clone, Debug)]
pub(crate) struct Inspection {
    pub key: Vec<String>,
    pub whole_row_key: bool,
    /// The compared columns outside the key.
    pub columns: Vec<String>,
    pub absent_columns: Vec<String>,
    /// The columns that its settings name, without the optional ones that its tables lack.
    pub named_columns: Vec<String>,
    pub notes: Vec<String>,
    /// What will make runs slow, or hard on a database.
    pub warnings: Vec<String>,
}

impl Plan {
    pub(crate) async fn new(diff: Diff) -> Result<Self> {
        check(&diff)?;
        let Diff {
            tables,
            mut options,
            mut purpose,
        } = diff;
        let contexts = Sides::from_fn(|side| {
            let mut context = Context::new(side, purpose.gate.clone());
            context.visible_rows_only = options.visible_rows_only;
            context.slot = purpose.slot.clone();
            context.hides_errors =
                options.hides_errors(&tables[side].options, tables[side].is_query());
            context
        });
        if let Some(known) = purpose.known_plan.take() {
            let mut plan = known.for_lookups();
            for side in Side::BOTH {
                plan.readers[side].context = contexts[side].clone();
            }
            return Ok(Self { purpose, ..plan });
        }
        let databases = Sides::from_fn(|side| tables[side].database());
        let connector = |side: Side| databases[side].connector();
        let describe = async |side: Side| {
            let table = tables[side].describe(&contexts[side]);
            table.await.map(Arc::new).map_err(|error| error.at(side))
        };
        // Both are awaited, so that the same fault is reported each time when both sides have one.
        let (source, target) = futures::join!(describe(Side::Source), describe(Side::Target));
        let mut described = Sides::new(source?, target?);
        let same_engine = databases.source.engine().name == databases.target.engine().name;
        options.fit_to(&described);
        let mut layout = RowLayout::new(&described, same_engine, &options)?;
        let mut studies = Studies::new(&layout);
        if !studies.0.is_empty() && !purpose.reads_no_rows {
            for side in Studies::TURNS {
                let subject = Subject {
                    table: &tables[side],
                    described: &described[side],
                    context: &contexts[side],
                    options: &options,
                    update_column: layout.update.map(|at| &layout.columns[at][side].name),
                };
                studies = subject.inform(studies).await?;
            }
            described = studies.settle(described)?;
            layout = RowLayout::new(&described, same_engine, &options)?;
        }
        if purpose.stores_keys
            && let Some(at) = layout.masked.iter().find(|at| **at < layout.key_width)
        {
            return Err(Error::invalid(format!(
                "column {:?} is masked and is part of the key, which is stored so that rows can be found again; name another key",
                layout.name(*at)
            )));
        }
        for side in Side::BOTH.into_iter().filter(|_| !purpose.reads_no_rows) {
            let key = &layout.fields(side)[..layout.key_width];
            described[side] = latest_rows(Arc::clone(&described[side]), key)
                .await
                .map_err(|it| it.screened(contexts[side].hides_errors).at(side))?;
        }
        if purpose.repairable && databases.target.edits().is_ok() && !described.target.is_log() {
            layout.carry_stored_cells(
                databases.source.edits().is_ok() && !connector(Side::Source).is_warehouse(),
            );
        }
        let clock = match options.min_age.or(options.max_age) {
            Some(_) => connector(Side::Source)
                .clock(&contexts.source)
                .await
                .map_err(|error| error.at(Side::Source))?,
            None => None,
        };
        let clock = clock.unwrap_or_else(|| chrono::Utc::now().into());
        let window = AgeWindow::new(clock, options.min_age, options.max_age);
        let abridged = abridged_cells(&layout, databases, &purpose);
        let readers = Sides::try_join(|side| {
            let mut fields = layout.fields(side);
            abridged
                .iter()
                .for_each(|at| fields[*at].is_abridged = true);
            let scan = Scan {
                table: Arc::clone(&described[side]),
                fields,
                key_width: layout.key_width,
                compared_width: layout.compared_width,
                own_filter: tables[side].options.filter(),
                shared_filter: options.filter.clone().filter(|sql| !sql.trim().is_empty()),
                updated_since: layout
                    .update
                    .map(|at| layout.columns[at][side].clone())
                    .zip(window.oldest()),
                pinned: Vec::new(),
                between: Between::default(),
            };
            Reader::new(databases[side].clone(), scan, contexts[side].clone())
        })
        .await?;
        for reader in readers.iter().filter(|_| !purpose.reads_no_rows) {
            reader.check_log().await?;
        }
        let searchers = Sides::from_fn(|side| match purpose.keys_only {
            true => readers[side].keys_only(),
            false => readers[side].clone(),
        });
        // A chunk reads both sides at once, so sides that share their connections get half each.
        let is_shared = databases.source.shares_connections_with(databases.target);
        let sharers = if is_shared { 2 } else { 1 };
        let allowed = (databases.iter()).map(|it| it.max_connections().div_ceil(sharers));
        let threads = allowed.chain(options.threads).min().unwrap_or(1);
        Ok(Self {
            tables,
            options,
            purpose,
            layout,
            window,
            readers,
            searchers,
            threads,
        })
    }

    /// For runs that read only given keys, without what this one has gathered.
    pub(crate) fn for_lookups(&self) -> Self {
        let readers = self.readers.clone().map(|reader| Reader {
            motion: Arc::default(),
            ..reader
        });
        Self {
            tables: self.tables.clone(),
            options: self.options.clone(),
            purpose: Purpose::default(),
            layout: self.layout.clone(),
            window: self.window.clone(),
            searchers: readers.clone(),
            readers,
            threads: self.threads,
        }
    }

    /// The rules for the rows that the searchers read.
    pub(crate) fn search_rules(&self) -> &[Rule] {
        &self.layout.rules[..self.searchers.source.scan.compared_width]
    }

    /// Whether the sizes of buckets are ours to choose.
    pub(crate) fn is_adaptive(&self) -> bool {
        self.options.bisection_factor.is_none() && self.options.bisection_threshold.is_none()
    }

    pub(crate) fn has_warehouse(&self) -> bool {
        (self.readers.iter()).any(|reader| reader.connector().is_warehouse())
    }

    pub(crate) fn inspection(&self) -> Inspection {
        let layout = &self.layout;
        let (mut notes, mut warnings) = (layout.notes(), Vec::new());
        for side in Side::BOTH {
            let reader = &self.readers[side];
            let table = &reader.scan.table;
            notes.extend(table.notes.iter().map(|note| format!("{side}: {note}")));
            notes.extend(table.fallback.iter().map(|how| format!("{side}: {how}")));
            if table.partition_test().is_some() && reader.scan.is_narrowed() {
                warnings.push(format!(
                    "a key may be in any partition, so the key is read in all of the {side}'s; a filter in --{side}-where keeps every query to its partitions"
                ));
            }
            // Nobody can add an index to a warehouse.
            if table.is_derived || layout.whole_row_key || reader.connector().is_warehouse() {
                continue;
            }
            let mut key = reader.scan.key().iter();
            let has_index = key.any(|field| table.is_indexed(&field.column.name));
            if !has_index && !reader.has_indexed_key() {
                warnings.push(format!("the key has no index in the {side}, so the table is scanned whole, and again to look rows up"));
            }
            if let Some((column, _)) = &reader.scan.updated_since
                && !table.is_indexed(&column.name)
            {
                warnings.push(format!(
                    "{} has no index in the {side}, so the window still scans the whole table",
                    column.name
                ));
            }
        }
        Inspection {
            key: layout.names(0..layout.key_width),
            whole_row_key: layout.whole_row_key,
            columns: layout.names(layout.key_width..layout.compared_width),
            absent_columns: layout.absent.clone(),
            named_columns: self.options.column_names(),
            notes,
            warnings,
        }
    }
}

/// The cells whose large values are read as stand-ins: those that agree only if their bytes do, and that a server can
/// abridge. A value that differs is then read a second time, which a warehouse would bill.
fn abridged_cells(
    layout: &RowLayout,
    databases: Sides<&Database>,
    purpose: &Purpose,
) -> Vec<usize> {
    let connectors = databases.map(Database::connector);
    let needs_all = purpose.shows_whole_rows || purpose.repairable || purpose.materialize.is_some();
    if needs_all || connectors.iter().any(|it| it.is_warehouse()) {
        return Vec::new();
    }
    let can_abridge = |at: &usize| {
        let (columns, rule) = (&layout.columns[*at], &layout.rules[*at]);
        let in_server = |side: Side| {
            connectors[side]
                .sql("")
                .is_ok_and(|sql| sql.abridges(&columns[side]))
        };
        matches!(rule.common, ColumnType::TEXT | ColumnType::Binary)
            && rule.is_identity()
            && rule.conversions.iter().all(Option::is_none)
            && Side::BOTH.into_iter().any(in_server)
    };
    (layout.key_width..layout.compared_width)
        .filter(can_abridge)
        .collect()
}

/// Refuses what makes no sense for any tables.
fn check(diff: &Diff) -> Result<()> {
    (diff.options.check()).map_err(|conflict| Error::invalid(conflict.message))?;
    let (algorithm, tables) = (diff.options.algorithm(), &diff.tables);
    let fault = match algorithm {
        _ if algorithm != Algorithm::Joindiff && diff.purpose.materialize.is_none() => {
            return Ok(());
        }
        Algorithm::Hashdiff | Algorithm::Stream => "only joindiff can write its result to a table",
        _ if tables.source.database().can_join(tables.target.database()) => return Ok(()),
        _ => "joindiff needs both tables in the same database",
    };
    Err(Error::invalid(fault))
}
