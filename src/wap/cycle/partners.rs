//! Tables that were written together, and so are published together.

use anyhow::{Result, bail};

use super::Goal;
use crate::config::Audit;
use crate::wap::{Auditor, CheckResult, Outcome, Record, Status, Write};

/// As a check that has failed, it holds the write until somebody has read it and approved.
pub(super) fn lost_partner(name: &str) -> CheckResult {
    CheckResult {
        name: format!("together with {name}"),
        digest: format!("together with {name}"),
        blocking: true,
        status: Status::Failed,
        detail: format!(
            "the part of this write that went to {name} was discarded or cannot be published with it, so this table would be published alone"
        ),
        columns: Vec::new(),
        rows: Vec::new(),
        seconds: 0.0,
        offence: Default::default(),
    }
}

impl Auditor<'_> {
    fn audits_named(&self, names: &[String]) -> impl Iterator<Item = &Audit> {
        (self.config.audits.iter().map(|it| &**it)).filter(move |it| names.contains(&it.name))
    }

    /// Adds the audits that hold the write together with these. No failure is waived unnamed.
    pub(super) async fn add_partners<'b>(
        &'b self,
        audits: &mut Vec<&'b Audit>,
        write: &Write,
        goal: Goal<'_>,
    ) -> Result<()> {
        for audit in audits.clone() {
            let hold = self.hold(audit, write).await?;
            let names = hold.map(|hold| hold.together_with).unwrap_or_default();
            for partner in Vec::from_iter(self.audits_named(&names)) {
                if audits.iter().any(|it| it.name == partner.name) {
                    continue;
                }
                match self.hold(partner, write).await? {
                    Some(hold)
                        if hold.failures().is_empty() || !matches!(goal, Goal::Approve(_)) =>
                    {
                        audits.push(partner)
                    }
                    Some(_) => bail!(
                        "{write} is published together with {0}, whose checks hold it; deal with {0} first, or name both audits in one `rowdrift wap` command",
                        partner.name
                    ),
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// The audits that last saw the write together with this one, and would be left behind by it. Tables that
    /// have all passed may be published one by one, but not after one has been discarded.
    pub(super) async fn lost_partners(
        &self,
        audit: &Audit,
        write: &Write,
        hold: Option<&Record>,
    ) -> Result<Vec<String>> {
        let last = async |audit: &str| {
            let mut past = self.past_by_name(audit, write).await?.into_iter();
            anyhow::Ok(past.find(|record| record.outcome != Outcome::Failed))
        };
        let own = last(&audit.name)
            .await?
            .filter(|it| it.outcome != Outcome::Published);
        let mut lost = Vec::new();
        for name in hold
            .or(own.as_ref())
            .map(|it| it.together_with.clone())
            .unwrap_or_default()
        {
            match last(&name).await?.map(|it| it.outcome) {
                Some(Outcome::Published) => {}
                outcome if hold.is_some() || outcome == Some(Outcome::Discarded) => lost.push(name),
                _ => {}
            }
        }
        Ok(lost)
    }

    /// Has the holds of these partners say that an audit's part of the write is gone.
    pub(in crate::wap) async fn warn_partners(
        &self,
        audit: &Audit,
        write: &Write,
        partners: &[String],
    ) -> Result<()> {
        for partner in Vec::from_iter(self.audits_named(partners)) {
            if let Some(hold) = self.hold(partner, write).await? {
                let mut record = self.restate(hold, Outcome::Held);
                record.checks.push(lost_partner(&audit.name));
                self.keep(record, Some(true)).await?;
            }
        }
        Ok(())
    }
}
