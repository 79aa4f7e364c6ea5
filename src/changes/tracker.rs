//! One side of a followed pair.

use std::fmt;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::task::JoinHandle;

use super::feeds::{Feeds, Subscription};
use super::files::Files;
use super::most_keys;
use super::restless::restless_word;
use crate::connect::{Changes, Lack};
use crate::diff::Plan;
use crate::model::{Column, Result, Side, Sides};

/// How long a turn waits for a feed to open. The feed goes on opening after that.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) enum Tracker {
    #[default]
    Unopened,
    Planned(Subject, Source),
}

/// What a feed was opened for: where the tables are, since a name can come to mean another, and their key.
type Subject = (Sides<[String; 2]>, Vec<Sides<Column>>);

pub(super) enum Source {
    Opening(JoinHandle<Result<Subscription, Lack>>),
    Log(Subscription),
    Files(Box<Files>),
    Lacking(Lack),
}

/// How a side's changes become known.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cover {
    /// Its log may show a write before queries do.
    Log {
        runs_ahead: bool,
    },
    Files,
    Lacking(Lack),
}

impl Cover {
    pub(crate) fn lack(&self) -> Option<&Lack> {
        match self {
            Self::Lacking(lack) => Some(lack),
            _ => None,
        }
    }
}

impl fmt::Display for Cover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Log { .. } => f.write_str("its database tells of each change"),
            Self::Files => f.write_str("its files tell of each change"),
            Self::Lacking(lack) => lack.fmt(f),
        }
    }
}

impl Tracker {
    pub(super) fn cover(&self) -> Cover {
        match self {
            Self::Planned(_, Source::Log(log)) => Cover::Log {
                runs_ahead: log.runs_ahead,
            },
            Self::Planned(_, Source::Files(_)) => Cover::Files,
            Self::Planned(_, Source::Lacking(lack)) => Cover::Lacking(lack.clone()),
            _ => Cover::Lacking(Lack::Fault(
                "its feed is not open yet; PostgreSQL first waits for the transactions that have written".to_owned(),
            )),
        }
    }

    pub(super) fn fits(&self, plan: &Plan) -> bool {
        match self {
            Self::Unopened => true,
            Self::Planned(subject, _) => *subject == subject_of(plan),
        }
    }

    pub(super) fn is_worth_opening(&self, side: Side, is_thorough: bool) -> bool {
        match self.cover() {
            Cover::Lacking(Lack::Fault(_)) => true,
            Cover::Lacking(Lack::NotSetUp(_)) => is_thorough || side == Side::Source,
            Cover::Lacking(Lack::Inherent(_)) => is_thorough,
            _ => false,
        }
    }

    /// Returns whether the side is now followed.
    pub(super) async fn open(&mut self, plan: &Plan, side: Side, feeds: &Feeds) -> bool {
        if !matches!(self, Self::Planned(_, Source::Opening(_))) {
            let reader = &plan.readers[side];
            let source = match obstacle(plan, side) {
                Some(why) => Source::Lacking(Lack::Inherent(why)),
                None if reader.scan.table.opened.is_some() => match Files::open(plan, side).await {
                    Ok(files) => Source::Files(Box::new(files)),
                    Err(lack) => Source::Lacking(lack),
                },
                None => Source::Opening(feeds.subscribe(reader, most_keys(plan))),
            };
            *self = Self::Planned(subject_of(plan), source);
        }
        if let Self::Planned(_, source) = self
            && let Source::Opening(task) = source
            && let Ok(opened) = tokio::time::timeout(PATIENCE, task).await
        {
            let opened = opened.unwrap_or_else(|crash| Err(Lack::Fault(crash.to_string())));
            *source = opened.map_or_else(Source::Lacking, Source::Log);
        }
        self.cover().lack().is_none()
    }

    /// Returns the time before which every change has been read, if the side is followed.
    pub(super) async fn catch_up(&mut self, asked: Instant) -> Result<Option<DateTime<Utc>>> {
        match self {
            Self::Planned(_, Source::Log(log)) => log.catch_up(asked).await.map(Some),
            Self::Planned(_, Source::Files(files)) => files.catch_up().await.map(Some),
            _ => Ok(None),
        }
    }

    pub(super) async fn take(
        &mut self,
        caught_up: Result<Option<DateTime<Utc>>>,
        most_keys: Option<usize>,
    ) -> Result<Option<(Changes, DateTime<Utc>)>> {
        Ok(match (self, caught_up?) {
            (Self::Planned(_, Source::Log(log)), Some(time)) => {
                Some((log.take(most_keys).await?, time))
            }
            (Self::Planned(_, Source::Files(files)), Some(time)) => {
                Some((files.changes.take(most_keys), time))
            }
            _ => None,
        })
    }
}

fn subject_of(plan: &Plan) -> Subject {
    let places = Sides::from_fn(|side| plan.readers[side].scan.table.place.clone());
    (
        places,
        plan.layout.columns[..plan.layout.key_width].to_vec(),
    )
}

/// Why what is compared of a side may change without a write to one table.
fn obstacle(plan: &Plan, side: Side) -> Option<String> {
    let reader = &plan.readers[side];
    if reader.connector().is_warehouse() {
        Some(format!("{} has no feed", reader.database.engine().name))
    } else if reader.scan.table.is_computed() {
        Some("a view or a query has no feed".to_owned())
    } else if plan.options.visible_rows_only {
        Some("no feed shows which rows a policy hides".to_owned())
    } else {
        let word = reader.scan.users_sql().find_map(|sql| restless_word(sql))?;
        Some(format!(
            "its SQL holds `{word}`, so its rows may change without a write"
        ))
    }
}
