//! `rowdrift silence` and `rowdrift accept`. They leave a request in the state, and the daemon that leads answers it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use chrono::Utc;
use tokio::time::{sleep, timeout};

use super::config_file::ConfigFile;
use super::report::json;
use super::stdout::print;
use super::{Verdict, login, tell};
use crate::config::{Config, suggestion};
use crate::monitor::{Choice, Decision, DecisionKind, Filter, Order, Refusal, Request, Terms};
use crate::store::Journal;
use crate::text::line;

const PATIENCE: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Stop a pair's alerts for a while; its runs go on, and it spends no error budget
#[derive(clap::Args)]
pub(super) struct Silence {
    #[command(flatten)]
    common: Common,
    /// Silence it for that long at each of these times, such as '0 2 * * 0'
    #[arg(long, value_name = "CRON", requires_all = ["until", "length"])]
    schedule: Option<String>,
    /// When the --schedule ends: a duration such as 90d, or a date
    #[arg(long, value_name = "END", requires = "schedule")]
    until: Option<String>,
}

/// Take a pair's open differences out of its figures, for as long as they stay as they are
#[derive(clap::Args)]
pub(super) struct Accept {
    #[command(flatten)]
    common: Common,
    /// Only this key. Repeat it for more. Write several columns as a JSON list, such as '[7, "eu"]' [default: all open]
    #[arg(long, requires = "length", allow_hyphen_values = true)]
    key: Vec<String>,
    /// Only the rows that differ in this column
    #[arg(long, requires = "length")]
    column: Option<String>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").args(["length", "list", "end"]).required(true))]
struct Common {
    /// The name of the pair
    pair: String,
    /// How long it lasts, such as 2h or 30d
    #[arg(long = "for", value_name = "DURATION", requires = "reason")]
    length: Option<String>,
    /// Why
    #[arg(long, value_name = "TEXT", requires = "length")]
    reason: Option<String>,
    /// Who decides it [default: the user's login]
    #[arg(long, value_name = "NAME", requires = "length")]
    by: Option<String>,
    /// Show those that have not ended
    #[arg(long)]
    list: bool,
    /// End the one with this id
    #[arg(long, value_name = "ID")]
    end: Option<String>,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    file: ConfigFile,
}

pub(super) async fn silence(
    Silence {
        common,
        schedule,
        until,
    }: Silence,
) -> Result<Verdict> {
    execute(
        common,
        DecisionKind::Silence,
        [schedule, until],
        Choice::default(),
    )
    .await
}

pub(super) async fn accept(
    Accept {
        common,
        key,
        column,
    }: Accept,
) -> Result<Verdict> {
    let parts = |key: &String| {
        serde_json::from_str(key).map_or_else(|_| vec![Some(key.clone())], Choice::key)
    };
    let choice = Choice {
        keys: (!key.is_empty()).then(|| key.iter().map(parts).collect()),
        ids: None,
        filter: Filter {
            column,
            ..Filter::default()
        },
    };
    execute(common, DecisionKind::Acceptance, [None, None], choice).await
}

async fn execute(
    args: Common,
    kind: DecisionKind,
    [schedule, until]: [Option<String>; 2],
    choice: Choice,
) -> Result<Verdict> {
    let (config, pair, now) = (Config::load(&args.file.path)?, args.pair, Utc::now());
    let known = Vec::from_iter(config.pairs.iter().map(|it| it.name.as_str()));
    if !known.contains(&pair.as_str()) && config.database_of(&pair).is_none() {
        bail!(
            "there is no pair named `{pair}`{}",
            suggestion(&pair, &known)
        );
    }
    let order = match (args.length, args.end) {
        (Some(length), _) => {
            let by = args
                .by
                .or_else(login)
                .context("say who decides it, with --by")?;
            let terms = Terms {
                by,
                reason: args.reason.unwrap_or_default(),
                length,
                schedule,
                until,
            };
            let decision = terms.decision(kind, now).map_err(|cause| anyhow!(cause))?;
            Order::Make {
                decision,
                choice: choice.into(),
                seen: now,
            }
        }
        (None, Some(id)) => Order::End(kind, id),
        (None, None) => Order::List(kind),
    };
    // Nothing can refuse a silence, so it is as good as made once it is stored.
    let certain = match &order {
        Order::Make { decision, .. } if kind == DecisionKind::Silence => Some(decision.clone()),
        _ => None,
    };
    let journal = Journal::new(&config.state);
    let answer = ask(&journal, &Request { pair, order }).await;
    journal.close().await;
    let unanswered = "no daemon on this state has answered; the request is stored, and the next one to lead carries it out";
    let decisions = match (answer?, certain) {
        (Some(answer), _) => answer?,
        (None, Some(silence)) => {
            tell(format!("warning: {unanswered}"));
            vec![silence]
        }
        (None, None) if args.list => bail!("no daemon on this state has answered"),
        (None, None) => bail!(unanswered),
    };
    print(match args.json {
        true => json(&decisions),
        false if decisions.is_empty() => "There is none.\n".to_owned(),
        false => decisions.iter().map(describe).collect(),
    })
    .await?;
    Ok(Verdict::Pass)
}

async fn ask(
    journal: &Journal,
    request: &Request,
) -> Result<Option<Result<Vec<Decision>, Refusal>>> {
    let id = journal.ask(request).await?;
    let answer = async {
        loop {
            sleep(LOOK_EVERY).await;
            if let Some(answer) = journal.answer_to(&id).await? {
                return Ok(answer);
            }
        }
    };
    timeout(PATIENCE, answer).await.ok().transpose()
}

fn describe(decision: &Decision) -> String {
    let Decision { id, by, reason, .. } = decision;
    let text = format!("{id}  {}  {by}: {reason}", decision.summary(Utc::now()));
    format!("{}\n", line(&text))
}
