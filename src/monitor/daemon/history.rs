//! What pages and the API read of a fleet's past.

use std::sync::Arc;

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::fleet::Fleet;
use crate::alert::{Alert, Delivery, Notification};
use crate::monitor::ledger::{Entry, Filter, Listed, ListedDifference, Listing, Shelf};
use crate::monitor::{Status, Time};
use crate::store::{Past, RunSelection, Store, StoredRun, Topic};

/// One request searches no more resolved differences than this. Its next page goes on from there.
const MOST_SEARCHED: usize = 20_000;
const READ_AT_ONCE: usize = 1_000;

impl Fleet {
    /// A task of its own: a client that hangs up must not leave the store's one connection in mid-transaction.
    async fn read<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        name: &str,
        read: impl FnOnce(Arc<Store>, String) -> F,
    ) -> Result<T> {
        tokio::spawn(read(self.store.clone(), name.to_owned())).await?
    }

    /// `T` is a [`crate::monitor::RunRecord`], or the part of one that the caller needs.
    pub async fn runs<T: DeserializeOwned + Send + 'static>(
        &self,
        pair: &str,
        selection: RunSelection,
    ) -> Result<Vec<StoredRun<T>>> {
        self.read(pair, |store, pair| async move {
            store.runs(&pair, selection).await
        })
        .await
    }

    /// Newest first. `page` is that of a pair or an audit.
    pub async fn history<T: DeserializeOwned + Send + 'static>(
        &self,
        page: &str,
        topic: Topic,
        after: Option<(Time, String)>,
        limit: usize,
    ) -> Result<Vec<Past<T>>> {
        self.read(page, |store, page| async move {
            store.history(&page, topic, after, limit).await
        })
        .await
    }

    /// The newest messages about a pair or an audit that still wait for each receiver.
    pub async fn waiting(&self, page: &str, limit: usize) -> Result<Vec<(Time, Notification)>> {
        let config = self.config();
        self.read(page, |store, page| async move {
            let mut waiting = Vec::new();
            for receiver in &config.receivers {
                for (time, alert) in store
                    .queued_about::<Alert>(&receiver.id, &page, limit)
                    .await?
                {
                    waiting.push((
                        time,
                        Notification::new(&alert, &receiver.name, Delivery::Waiting),
                    ));
                }
            }
            Ok(waiting)
        })
        .await
    }

    pub async fn differences(
        &self,
        Status { pair, state, .. }: &Status,
        listing: Listing,
    ) -> Result<Listed> {
        let mut listed = match self.monitor(&pair.name) {
            Some(monitor) => monitor.list(&listing).await,
            None => Listed::default(),
        };
        if listing.shelf != Shelf::Resolved {
            return Ok(listed);
        }
        let (
            key,
            Listing {
                filter,
                after,
                limit,
                ..
            },
        ) = (state.key.clone(), listing);
        self.read(&pair.name, |store, pair| async move {
            let at_once = if filter == Filter::default() {
                READ_AT_ONCE.min(limit + 1)
            } else {
                READ_AT_ONCE
            };
            listed.next = after;
            for _ in 0..MOST_SEARCHED.max(limit + 1).div_ceil(at_once) {
                let found = store
                    .resolved::<Entry>(&pair, listed.next.clone(), at_once)
                    .await?;
                let is_last = found.len() < at_once;
                for ((time, id), entry) in found {
                    let entry = entry.restored(time)?;
                    if filter.lets_through(&id, &entry, &key) {
                        if listed.differences.len() == limit {
                            return Ok(listed);
                        }
                        listed.differences.push(ListedDifference {
                            resolved: Some(time),
                            ..entry.listed(&id)
                        });
                    }
                    listed.next = Some((time, id));
                }
                if is_last {
                    listed.next = None;
                    break;
                }
            }
            Ok(listed)
        })
        .await
    }
}
