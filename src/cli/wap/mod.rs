//! `rowdrift wap`.

mod args;
mod output;

use std::io::Write as _;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

pub(super) use args::Args;

use super::report::json;
use super::stdout::print;
use super::{Verdict, logging, login, signals};
use crate::config::{Audit, Config, suggestion};
use crate::model::lock;
use crate::store::Journal;
use crate::wap::{Approval, Auditor, Goal, Outcome, Record, RollbackTo, Status, Writer};
use args::Action;

pub(super) async fn execute(args: Args) -> Result<Verdict> {
    logging::text(LevelFilter::WARN);
    let config = Config::load(&args.file.path)?;
    let (journal, stop) = (Journal::new(&config.state), signals::stop_token()?);
    let user = login();
    let by = args.action.by().or(user.as_deref());
    let heard = Mutex::new(Vec::new());
    let listener = |record: &Record| {
        if !args.json {
            // A reader that has gone changes no verdict.
            write!(std::io::stdout(), "{}", output::record(record)).ok();
        }
        lock(&heard).push(record.clone());
    };
    let auditor = Auditor::new(&config, &journal, by, &listener);

    let result = match &args.action {
        Action::List { .. } | Action::History { .. } => {
            let listing = list(&args, &auditor, &config, &journal);
            let listing = stop.run_until_cancelled(listing).await;
            listing.context("interrupted").flatten()
        }
        action => {
            let result = act(action, args.json, &auditor, &config, &stop).await;
            if args.json {
                let heard = lock(&heard).clone();
                print(json(&heard)).await?;
            }
            result.and_then(|records| verdict(&records))
        }
    };
    journal.close().await;
    config.close().await;
    result
}

/// The last record of each audit that was cycled.
async fn act(
    action: &Action,
    is_quiet: bool,
    auditor: &Auditor<'_>,
    config: &Config,
    stop: &CancellationToken,
) -> Result<Vec<Record>> {
    let audits = select(config, action.audits())?;
    if let Action::Run {
        branch,
        allow_empty,
        command,
        ..
    } = action
    {
        let writer = Writer {
            command,
            uses_branch: *branch,
            may_stage_nothing: *allow_empty,
            is_quiet,
        };
        return auditor.run(&audits, &writer, stop).await;
    }
    let work = async {
        match action {
            Action::Audit { write, publish, .. } => {
                let goal = if *publish { Goal::Publish } else { Goal::Audit };
                return auditor.cycle(&audits, &write.get()?, goal).await;
            }
            Action::Approve { write, reason, .. } => {
                let approval = Approval {
                    reason: reason.clone(),
                    snapshot: None,
                    failures: None,
                };
                return auditor.approve(&audits, &write.get()?, &approval).await;
            }
            Action::Discard { write, why, .. } => {
                (auditor.discard(&audits, &write.get()?, why.reason.as_deref())).await?;
            }
            Action::Rollback { write, to, why, .. } => {
                let before = || write.get().map(RollbackTo::Before);
                let target = to.map_or_else(before, |id| Ok(RollbackTo::Snapshot(id)))?;
                (auditor.rollback(audits[0], &target, why.reason.as_deref())).await?;
            }
            Action::Run { .. } | Action::List { .. } | Action::History { .. } => {}
        }
        Ok(Vec::new())
    };
    let done = stop.run_until_cancelled(work).await;
    done.context("interrupted; running it again completes it")?
}

async fn list(
    args: &Args,
    auditor: &Auditor<'_>,
    config: &Config,
    journal: &Journal,
) -> Result<Verdict> {
    let audits = select(config, args.action.audits())?;
    let text = if let Action::History { write, limit, .. } = &args.action {
        let subject = write.get().ok().map(|write| write.to_string());
        let mut events = Vec::new();
        for audit in audits {
            events.extend((journal.events(&audit.name, subject.as_deref(), None, *limit)).await?);
        }
        events.sort_by_key(|(place, _)| std::cmp::Reverse(*place));
        let records: Vec<Record> = events.into_iter().take(*limit).map(|it| it.1).collect();
        match args.json {
            true => json(&records),
            false => output::history(&records, subject.is_some()),
        }
    } else {
        let mut pending = Vec::new();
        for audit in audits {
            pending.extend(auditor.pending(audit).await?);
        }
        match args.json {
            true => json(&pending),
            false => output::pending(&pending),
        }
    };
    print(text).await?;
    Ok(Verdict::Pass)
}

/// All audits if none is named.
fn select<'a>(config: &'a Config, names: &[String]) -> Result<Vec<&'a Audit>> {
    let known = Vec::from_iter(config.audits.iter().map(|audit| audit.name.as_str()));
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        let hint = suggestion(unknown, &known);
        bail!("there is no audit named `{unknown}`{hint}");
    }
    let all = config.audits.iter().map(|audit| &**audit);
    let wanted = all.filter(|audit| names.is_empty() || names.contains(&audit.name));
    Ok(wanted.collect())
}

fn verdict(records: &[Record]) -> Result<Verdict> {
    let held = || records.iter().filter(|it| it.outcome == Outcome::Held);
    let mut checks = held().flat_map(|record| &record.checks);
    match checks.find(|it| it.holds() && it.status == Status::Error) {
        Some(check) => bail!(
            "the write is held, because {} could not run: {}",
            check.name,
            check.detail
        ),
        None if held().next().is_some() => Ok(Verdict::Fail),
        None => Ok(Verdict::Pass),
    }
}
