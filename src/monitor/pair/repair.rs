//! A repair script for a pair's open differences.

use super::PairMonitor;
use super::observe::within_timeout;
use super::status::Status;
use crate::config::Pair;
use crate::diff::Lookout;
use crate::model::{Error, Key, Result, Sides};
use crate::monitor::Fleet;
use crate::repair::Repair;

/// Why the pair's script must not leave the daemon, since it holds the values of whole rows.
pub(crate) fn why_no_script(pair: &Pair) -> Option<&'static str> {
    match (pair.keep_values, &pair.comparison.options.mask[..]) {
        (false, _) => Some("A repair script holds values, and this pair does not have keep_values"),
        (_, []) => None,
        _ => Some("A repair script holds values, and this pair masks some"),
    }
}

impl PairMonitor {
    /// Reads the rows again, so that the script has what they hold now.
    pub async fn repair_script(&self, fleet: &Fleet) -> Result<Vec<u8>> {
        let Status { pair, state, .. } = self.status();
        if let Some(reason) = why_no_script(&pair) {
            return Err(Error::invalid(reason));
        }
        let Ok(_turn) = self.repairing.try_lock() else {
            return Err(Error::invalid("A script for this pair is being written"));
        };
        let (name, mut diff) = (&pair.name, pair.comparison.diff(&fleet.config()));
        diff.purpose.repairable = true;
        let repair = Repair::new([(name.as_str(), diff.tables.target.database())])?;
        let (mut keys, unknown, others) = self.open_keys().await;
        keys.sort_unstable();
        if unknown > 0 || state.has_untracked() {
            repair.note(name, "more rows differ than the daemon has keys for; `rowdrift check --repair-sql` covers all");
        }
        if unknown + others > 0 || state.has_untracked() {
            repair.note_unsettled(name);
        }
        within_timeout(pair.timeout, async {
            let lookout = Lookout::open(diff).await?;
            if lookout.key_columns() != state.key {
                return Err(Error::invalid(
                    "The tables' key has changed since the last run",
                ));
            }
            repair.note_absent(name, lookout.absent_columns());
            let mut lookups = lookout
                .begin(Sides::new(true, true), keys.len() as u64)
                .await?;
            let mut rest = &keys[..];
            while let Some(keys) = lookups.next_round(&mut rest) {
                let mut found = lookups.rows_of(keys).await?;
                while let Some(found) = found.next()? {
                    let finding = lookout.finding(Key(found.key), found.rows);
                    match finding.mismatches.is_empty() {
                        // Without a key, it may have become a row that the ledger does not know.
                        true => repair.note_unsettled(name),
                        false => repair.add(name, finding),
                    }
                }
            }
            let mut script = Vec::new();
            repair.write(&mut script).await?;
            Ok(script)
        })
        .await
    }

    /// With how many more are known only by a digest, and how many rows differ without being open.
    async fn open_keys(&self) -> (Vec<Key>, usize, usize) {
        let working = self.working.lock().await;
        let open = (working.ledger.entries()).filter(|(_, it)| it.counts());
        let keys = Vec::from_iter(open.map(|(_, entry)| entry.key.clone()));
        let unknown = keys.iter().filter(|key| key.is_none()).count();
        let others = working.ledger.entries().count() - keys.len();
        (keys.into_iter().flatten().collect(), unknown, others)
    }
}
