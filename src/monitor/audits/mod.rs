//! The daemon's part in write-audit-publish: it follows the journal that commands write to,
//! alerts on held writes, and publishes on a schedule.

mod actions;
mod message;
mod tasks;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use chrono::Utc;

pub(crate) use actions::Action;
pub(crate) use tasks::{publish_on_schedule, release_settled, watch};

use super::Time;
use crate::alert::{Alert, Firing, Post, Sizes};
use crate::config::{Audit, Config, HELD, PUBLISH_FAILING};
use crate::model::lock;
use crate::store::{Batch, Journal, Place, Store, Total};
use crate::wap::{Outcome, Record, Write};

pub(crate) struct Audits {
    journal: Journal,
    /// Locked for the length of a refresh.
    seen: tokio::sync::Mutex<Option<Vec<Total>>>,
    /// In the configuration's order.
    statuses: Mutex<Vec<AuditStatus>>,
    /// By audit, as they are stored.
    firing: Mutex<BTreeMap<String, Firing>>,
    turns: Mutex<BTreeMap<String, Turns>>,
    /// Locked while a person's decision about the write is carried out.
    acting: Mutex<HashMap<Write, Arc<tokio::sync::Mutex<()>>>>,
}

/// An audit as metrics and pages see it.
#[derive(Clone)]
pub(crate) struct AuditStatus {
    pub audit: Arc<Audit>,
    /// Oldest first, each with the time since which it is held.
    pub holds: Arc<[(Time, Record)]>,
    totals: Arc<[Total]>,
    pub turns: Turns,
}

/// The turns of `auto_publish` since this daemon took the lead.
#[derive(Clone, Default)]
pub(crate) struct Turns {
    pub ok: u64,
    pub failed: u64,
    /// Why the last one failed, if it did.
    pub error: Option<String>,
    /// Since when all have failed, and how many those are.
    failing: Option<(Time, u32)>,
}

impl AuditStatus {
    pub fn total(&self, name: &str) -> i64 {
        self.find(name).map_or(0, |total| total.amount)
    }

    pub fn last_published(&self) -> Option<Time> {
        let published = self.find(Outcome::Published.as_str());
        published.map(|total| total.updated)
    }

    fn find(&self, name: &str) -> Option<&Total> {
        self.totals.iter().find(|total| total.name == name)
    }
}

impl Audits {
    pub fn new(config: &Config) -> Self {
        Self {
            journal: Journal::new(&config.state),
            seen: tokio::sync::Mutex::default(),
            statuses: Mutex::default(),
            firing: Mutex::default(),
            turns: Mutex::default(),
            acting: Mutex::default(),
        }
    }

    pub fn statuses(&self) -> Vec<AuditStatus> {
        let mut statuses = lock(&self.statuses).clone();
        for status in &mut statuses {
            let turns = lock(&self.turns).get(&status.audit.name).cloned();
            status.turns = turns.unwrap_or_default();
        }
        statuses
    }

    pub async fn history(
        &self,
        audit: &str,
        before: Option<Place>,
        limit: usize,
    ) -> Result<Vec<(Place, Record)>> {
        self.journal.events(audit, None, before, limit).await
    }

    pub(super) fn firing_for(&self, receiver_id: &str) -> Vec<Alert> {
        let firing = lock(&self.firing);
        let alerts = firing.values().flat_map(|one| one.told_to(receiver_id));
        alerts.cloned().collect()
    }

    /// Takes on a configuration, and resolves the alerts of the audits that have left it.
    pub async fn configure(&self, config: &Config, store: &Store, post: &Post) -> Result<()> {
        let mut seen = self.seen.lock().await;
        let stored = store.audit_alerts().await?;
        *lock(&self.firing) = stored.readable;
        lock(&self.turns).retain(|name, _| config.audits.iter().any(|audit| audit.name == *name));
        *seen = None;
        drop(seen);
        self.refresh(config, post).await
    }

    /// Reads the holds again if anything has been recorded, and raises or resolves the alerts.
    pub async fn refresh(&self, config: &Config, post: &Post) -> Result<()> {
        let mut seen = self.seen.lock().await;
        let totals = match config.audits[..] {
            [] => Vec::new(),
            _ => self.journal.totals().await?,
        };
        if seen.as_ref() != Some(&totals) {
            self.load(config, &totals).await?;
            *seen = Some(totals);
        }
        self.review(config, post).await
    }

    async fn load(&self, config: &Config, totals: &[Total]) -> Result<()> {
        let (mut statuses, known) = (Vec::new(), lock(&self.statuses).clone());
        for audit in &config.audits {
            let own = totals.iter().filter(|total| total.audit == audit.name);
            let own: Arc<[Total]> = own.cloned().collect();
            let is_current = |old: &&AuditStatus| old.audit.name == audit.name && old.totals == own;
            statuses.push(AuditStatus {
                holds: match known.iter().find(is_current) {
                    Some(old) => old.holds.clone(),
                    None => Record::holds(&self.journal, audit).await?.into(),
                },
                audit: audit.clone(),
                totals: own,
                turns: Turns::default(),
            });
        }
        *lock(&self.statuses) = statuses;
        Ok(())
    }

    async fn review(&self, config: &Config, post: &Post) -> Result<()> {
        let statuses = self.statuses();
        let (mut all, mut batch, now) = (lock(&self.firing).clone(), Batch::default(), Utc::now());
        let mut names: BTreeSet<String> = all.keys().cloned().collect();
        names.extend(statuses.iter().map(|status| status.audit.name.clone()));
        let mut has_changed = false;
        for name in names {
            let status = statuses.iter().find(|status| status.audit.name == name);
            let firing = all.entry(name.clone()).or_default();
            let before = firing.clone();
            let mut resolve = |firing: &mut Firing, alert, why| {
                firing.resolve(alert, format!("{name} {why}"), &mut batch, now)
            };
            match status.and_then(|status| message::held(status, &config.path)) {
                Some((alert, sizes)) => firing.raise(alert, sizes),
                None if status.is_some() => resolve(firing, HELD, "holds no write"),
                None => resolve(firing, HELD, "is no longer audited"),
            }
            match status.filter(|it| it.audit.auto_publish.is_some()) {
                Some(status) if status.turns.ok > 0 && status.turns.error.is_none() => {
                    resolve(firing, PUBLISH_FAILING, "publishes again")
                }
                Some(status) => {
                    if let Some(alert) = message::failing(status, &config.path, now) {
                        firing.raise(alert, Sizes::new());
                    }
                }
                None => resolve(firing, PUBLISH_FAILING, "no longer has auto_publish"),
            }
            firing.tell(&config.receivers, &mut batch, now);
            if *firing != before {
                batch.save_audit_alerts(&name, firing);
                has_changed = true;
            }
        }
        if has_changed {
            post.commit(batch).await?;
            *lock(&self.firing) = all;
        }
        Ok(())
    }

    pub async fn close(&self) {
        self.journal.close().await;
    }
}
