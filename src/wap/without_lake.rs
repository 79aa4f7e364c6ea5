//! What the daemon calls, in a build that has no Iceberg and so can be given no audit.

use anyhow::{Result, bail};

use super::{Approval, Record, Write};
use crate::config::{Audit, Config};
use crate::store::Journal;

const ABSENT: &str = "this rowdrift was built without the feature `lake`";

pub(crate) struct Auditor;

impl Auditor {
    pub fn new(_: &Config, _: &Journal, _: Option<&str>, _: &dyn Fn(&Record)) -> Self {
        Self
    }

    pub async fn inspect(&self, _: &Audit) -> Result<()> {
        bail!(ABSENT)
    }

    pub async fn approve(&self, _: &[&Audit], _: &Write, _: &Approval) -> Result<Vec<Record>> {
        bail!(ABSENT)
    }

    pub async fn publish(&self, _: &[&Audit], _: &Write) -> Result<Vec<Record>> {
        bail!(ABSENT)
    }

    pub async fn discard(&self, _: &[&Audit], _: &Write, _: Option<&str>) -> Result<Vec<Record>> {
        bail!(ABSENT)
    }

    pub async fn current_hold(&self, _: &Audit, _: &Record) -> Result<Record> {
        bail!(ABSENT)
    }

    pub async fn publish_staged(&self, _: &Audit) -> Result<()> {
        bail!(ABSENT)
    }

    pub async fn release_settled(&self, _: &Audit) -> Result<()> {
        bail!(ABSENT)
    }
}
