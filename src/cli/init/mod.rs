//! `rowdrift init`.

mod capture;
mod database;
mod document;
mod marks;
mod pairs;
mod proposal;
mod yaml;

use anyhow::{Context, bail};
use futures::{StreamExt, stream};

use super::stdout::print;
use super::{Verdict, tell};
use crate::connect::{Database, Engine};
use crate::discover::{Fate, Found, Scope, discover};
use crate::model::{ErrorKind, Side, Sides};
use crate::text::{self, counted};
use proposal::Proposal;

const TABLES_AT_ONCE: usize = 4;
/// More would scroll the summary away. The file has them all.
const MOST_TOLD: usize = 10;

/// Print a configuration that watches all tables of two databases, without secrets
///
/// Only the catalogs are read. What could not be paired is named at the end of the file.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  rowdrift init postgres://reader@db/shop mysql://reader@copy/shop > rowdrift.yaml")]
pub(super) struct Args {
    /// The database that is right
    source_url: String,

    /// Its copy
    target_url: String,

    /// Write a pair for each table that pairs up now; no other table is then noticed
    #[arg(long)]
    pairs: bool,
}

/// A table without a proposal.
struct Unpaired {
    table: String,
    reason: String,
}

pub(super) async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let open = |url: &str| Database::new(&anchored(url.trim()));
    let databases = Sides::new(
        open(&args.source_url).context(Side::Source)?,
        open(&args.target_url).context(Side::Target)?,
    );
    let proposed = propose(&databases, args.pairs).await;
    for database in databases.iter() {
        database.close().await;
    }
    let (pairs, unpaired) = proposed?;

    let (left, ignored) = match args.pairs {
        true => ("left out", "ignored"),
        false => ("not paired", "cannot compare"),
    };
    warn(
        unpaired
            .iter()
            .map(|it| format!("{left} {}: {}", it.table, it.reason)),
    );
    if pairs.is_empty() {
        bail!("no table of the source pairs up with one of the target");
    }
    warn(pairs.iter().flat_map(|Proposal { name, refused, .. }| {
        (refused.iter())
            .map(move |(column, why)| format!("{name}: {ignored} {column}, which {why}"))
    }));
    let body = match args.pairs {
        true => pairs::write(&pairs, &unpaired),
        false => database::write(&databases.source, &pairs, &unpaired),
    };
    print(document::head(&databases) + &body).await?;

    let variables = document::variables(&databases);
    let first = match variables.is_empty() {
        true => String::new(),
        false => format!("set {} and ", variables.join(" and ")),
    };
    tell(format!(
        "{}, {} {left}. Next, {first}run `rowdrift validate --connect -c FILE`.",
        counted(pairs.len() as u64, "pair", "pairs"),
        unpaired.len(),
    ));
    Ok(Verdict::Pass)
}

async fn propose(
    databases: &Sides<Database>,
    spells_pairs: bool,
) -> anyhow::Result<(Vec<Proposal>, Vec<Unpaired>)> {
    let inventory = discover(databases, &Scope::default()).await?;
    warn(
        inventory
            .doubts
            .iter()
            .map(|(name, doubt)| format!("{name}: {doubt}")),
    );
    let propose = async |found: &Found| {
        let reason = match &found.fate {
            Fate::Paired => match Proposal::new(databases, found).await {
                Ok(proposal) => return Ok(Ok(proposal)),
                // These say nothing about the table, and a file that lacks it would look complete.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Connection | ErrorKind::Timeout | ErrorKind::Interrupted
                    ) =>
                {
                    return Err(error.at(&found.name));
                }
                Err(error) => error.to_string(),
            },
            Fate::Missing if found.is_view() => "a view that only the source has".to_owned(),
            Fate::Missing if spells_pairs => "only in the source".to_owned(),
            Fate::Missing => "only in the source, which is a breach".to_owned(),
            Fate::Extra => "only in the target".to_owned(),
            Fate::Unclear(reason) | Fate::Excluded(reason) => reason.clone(),
        };
        let table = found.name.clone();
        Ok(Err(Unpaired { table, reason }))
    };
    let mut proposals = stream::iter(&inventory.tables)
        .map(propose)
        .buffered(TABLES_AT_ONCE);
    let (mut pairs, mut unpaired) = (Vec::new(), Vec::new());
    while let Some(proposal) = proposals.next().await {
        match proposal? {
            Ok(proposal) => pairs.push(proposal),
            Err(table) => unpaired.push(table),
        }
    }
    Ok((pairs, unpaired))
}

/// A relative path in the file would start at the file's folder, which is not known here.
fn anchored(url: &str) -> String {
    let anchor = |(scheme, rest): (&str, &str)| {
        let (path, parameters) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let is_file = Engine::of_scheme(scheme).is_ok_and(Engine::is_on_disk) && path != ":memory:";
        let path = std::path::absolute(path).ok().filter(|_| is_file)?;
        Some(format!("{scheme}://{}{parameters}", path.to_str()?))
    };
    let anchored = url.split_once("://").and_then(anchor);
    anchored.unwrap_or_else(|| url.to_owned())
}

fn warn(mut warnings: impl Iterator<Item = String>) {
    for warning in warnings.by_ref().take(MOST_TOLD) {
        tell(format!("warning: {}", text::line(&warning)));
    }
    match warnings.count() {
        0 => {}
        more => tell(format!("warning: and {more} more")),
    }
}
