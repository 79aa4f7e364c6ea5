//! The parts of the configuration that both its forms have.

use super::Unpaired;
use super::capture::Capture;
use super::proposal::Proposal;
use super::yaml::{comment, escaped, list, scalar};
use crate::connect::{Database, Secrets};
use crate::model::{Side, Sides};

const HEAD: &str = "\
# Written by `rowdrift init`. `rowdrift schema` describes every key.
#
#   rowdrift validate --connect    checks this file against the databases
#   rowdrift check                 compares each pair once
#   rowdrift run                   keeps comparing, with pages and metrics at http://127.0.0.1:9757

state: ${ROWDRIFT_STATE:-sqlite://rowdrift.db}
# api_token: ${ROWDRIFT_TOKEN}    # the pages need one on any address but loopback

connections:
";

const LIMITS: &str = "    max_load: 50%                 # each connection rests as long as it works
    # timezone: Europe/Amsterdam  # if its timestamps without a zone are not in UTC
";

const DEFAULTS: &str = "
defaults:
  schedule: every 15m
  min_age: 5m                     # the lag that the copy is allowed; until then a row is \"in flight\"
  slo:
    max_difference: 0%            # any row that differs for longer is a breach

# alerts:
#   - {type: slack, url: \"${SLACK_WEBHOOK}\"}

";

const WINDOW: [&str; 4] = [
    "# A large table: its recent rows are compared often, its keys hourly, and all of it daily.",
    "max_age: 1d",
    "key_sweep: every 1h",
    "sweep: every 1d",
];

/// All that stands before the tables.
pub(super) fn head(databases: &Sides<Database>) -> String {
    let mut text = HEAD.to_owned();
    for side in Side::BOTH {
        let database = &databases[side];
        text += &connection(side, &database.secrets());
        if !database.connector().is_local() {
            text += LIMITS;
        }
    }
    text + DEFAULTS
}

pub(super) fn comments(heading: &str, unpaired: &[Unpaired]) -> String {
    let lines = unpaired
        .iter()
        .map(|it| comment(&format!("  {}: {}", it.table, it.reason)) + "\n");
    match unpaired.is_empty() {
        true => String::new(),
        false => format!("\n# {heading}\n{}", String::from_iter(lines)),
    }
}

/// Each secret is a variable.
fn connection(side: Side, secrets: &Secrets) -> String {
    let blank = |(joiner, name): &(char, String)| {
        format!("{joiner}{}=${{{}}}", escaped(name), variable(side, name))
    };
    let blanks = String::from_iter(secrets.parameters.iter().map(blank));
    let mut text = format!(
        "  {side}:\n    url: \"{}{blanks}\"\n",
        escaped(&secrets.url)
    );
    if secrets.has_password {
        text += &format!("    password: ${{{}}}\n", variable(side, "password"));
    }
    text
}

/// The variables that must be set for the file to load.
pub(super) fn variables(databases: &Sides<Database>) -> Vec<String> {
    let mut variables = Vec::new();
    for side in Side::BOTH {
        let secrets = databases[side].secrets();
        variables.extend(secrets.has_password.then(|| variable(side, "password")));
        for (_, name) in &secrets.parameters {
            variables.push(variable(side, name));
        }
    }
    variables
}

fn variable(side: Side, secret: &str) -> String {
    let secret = secret.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("{side}_{secret}").to_uppercase()
}

/// The update column, and for a large table the window that it serves.
pub(super) fn window(pair: &Proposal) -> Vec<String> {
    let doubt = "# by its name; every write must set it";
    let column = pair
        .update_column
        .iter()
        .map(|it| format!("update_column: {}  {doubt}", scalar(it)));
    let window = WINDOW.into_iter().filter(|_| pair.windowed);
    column.chain(window.map(str::to_owned)).collect()
}

pub(super) fn remarks(pair: &Proposal) -> Vec<String> {
    let absent = (!pair.absent.is_empty()).then(|| {
        let columns = list(&pair.absent);
        format!("The target lacks {columns}. That is a breach unless `ignore` or `rename` accounts for it.")
    });
    absent
        .iter()
        .chain(&pair.remarks)
        .map(|it| comment(it))
        .collect()
}

pub(super) fn marks_remark(capture: &Capture) -> String {
    format!("# it has the marks of {}", capture.tools.join(" and "))
}

/// The lines under `target:`.
pub(super) fn side_settings(capture: &Capture) -> Vec<String> {
    let mut lines = Vec::new();
    lines.extend(
        capture
            .remark
            .iter()
            .map(|remark| format!("  {}", comment(remark))),
    );
    if !capture.latest_by.is_empty() {
        lines.push(format!("  latest_by: {}", list(&capture.latest_by)));
    }
    // In a block, SQL's quotes need no escapes. The conditions hold no names but those of known marks.
    for (at, condition) in capture.conditions.iter().enumerate() {
        lines.extend((at == 0).then(|| "  where: >-".to_owned()));
        let joiner = if at == 0 { "" } else { "AND " };
        lines.push(format!("    {joiner}({condition})"));
    }
    lines
}

#[cfg(all(test, feature = "warehouses"))]
mod tests {
    use super::*;

    #[test]
    fn a_warehouse_s_secrets_become_variables() {
        let url = "snowflake://me:hunter2@acme/db?token=hunter2&warehouse=w&private_key_passphrase=hunter2";
        assert_eq!(
            connection(Side::Target, &Database::new(url).unwrap().secrets()),
            "  target:\n    url: \"snowflake://me@acme/db?warehouse=w&token=${TARGET_TOKEN}\
             &private_key_passphrase=${TARGET_PRIVATE_KEY_PASSPHRASE}\"\n    password: ${TARGET_PASSWORD}\n"
        );
    }
}
