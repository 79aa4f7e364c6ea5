//! The command as the Python package runs it. The two ship together, so nothing here is promised to others.
//!
//! The call is JSON on stdin, which keeps its passwords off the command line. Each differing row is a line on
//! stdout. Each report, and then the ending, is a line on stderr that starts with a mark which logs cannot hold.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, ensure};
use clap::{CommandFactory, FromArgMatches};
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::report::{self, Format, Subject, Whole};
use super::{Cli, OWN_SECRETS, Verdict, diff, execute, settings};
use crate::model::{Difference, Error, ErrorKind, Report, Result};
use crate::text;

const MARK: char = '\x1e';
/// For each table, where a report is printed.
const ROWS_SHOWN: usize = 10;
/// They choose what is printed, or would hide the verdict.
const TERMINAL_FLAGS: [&str; 6] = [
    "stats",
    "json",
    "json_output",
    "explain",
    "interactive",
    "exit_zero",
];

static CALL: OnceLock<Call> = OnceLock::new();

/// Cancelled when the caller dies.
pub(super) static GIVEN_UP: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

#[derive(Deserialize)]
struct Call {
    command: String,
    arguments: Vec<String>,
    keywords: toml::Table,
    /// A folder of tables that were written for this run. A caller that is killed would leave it.
    scratch: Option<std::path::PathBuf>,
}

pub(super) fn is_asked_for() -> bool {
    std::env::args_os().skip(1).eq(["--python"])
}

pub(super) fn is_on() -> bool {
    CALL.get().is_some()
}

/// All that the caller has written, in which secrets are looked for.
pub(super) fn words() -> impl Iterator<Item = String> {
    CALL.get().into_iter().flat_map(|call| {
        let values = call.keywords.values().flat_map(settings::scalar);
        call.arguments.iter().cloned().chain(values)
    })
}

pub(super) fn serve() -> ExitCode {
    console::set_colors_enabled(false);
    send(&match read_call().and_then(|cli| execute(cli.command)) {
        Ok(verdict) => json!({"passed": verdict == Verdict::Pass}),
        Err(error) => json!({"error": text::lines(&OWN_SECRETS.scrub(&format!("{error:#}")))}),
    });
    if let Some(folder) = CALL.get().and_then(|call| call.scratch.as_ref()) {
        std::fs::remove_dir_all(folder).ok();
    }
    ExitCode::SUCCESS
}

/// A closed pipe would not tell, since the caller's forks hold it open.
#[cfg(unix)]
fn outlive_no_caller() {
    use std::os::unix::process::parent_id;

    let caller = parent_id();
    std::thread::spawn(move || {
        while parent_id() == caller {
            std::thread::sleep(super::progress::TICK);
        }
        GIVEN_UP.cancel();
    });
}

/// `where=False` is a slip, which as SQL would compare no row.
fn text_of(value: &toml::Value) -> anyhow::Result<String> {
    ensure!(!value.is_bool(), "write a string or a number");
    settings::scalar(value)
}

fn read_call() -> anyhow::Result<Cli> {
    #[cfg(unix)]
    outlive_no_caller();
    let call = serde_json::from_reader(io::stdin().lock()).context("an argument cannot be read")?;
    let call = CALL.get_or_init(|| call);

    let cli = Cli::command();
    let command = (cli.find_subcommand(&call.command))
        .with_context(|| format!("this build of rowdrift has no {}", call.command))?;
    let mut words = vec!["rowdrift".to_owned(), call.command.clone()];
    for (key, value) in &call.keywords {
        let is_for_terminal = TERMINAL_FLAGS.contains(&key.replace('-', "_").as_str());
        ensure!(!is_for_terminal, "{key} is only for the command line");
        let flags = settings::words(command, key, value, text_of);
        words.extend(flags.with_context(|| key.clone())?);
    }
    words.push("--".to_owned());
    words.extend(call.arguments.iter().cloned());
    // An item of a list is one name, whatever commas it holds.
    let cli = cli.mut_subcommand(&call.command, |command| {
        (command.arg_required_else_help(false)).mut_args(|arg| arg.value_delimiter(None))
    });
    let matches = cli.try_get_matches_from(words);
    Ok(Cli::from_arg_matches(
        &matches.map_err(settings::complaint)?,
    )?)
}

/// Whether the caller wants every differing row, and not only some samples.
pub(super) fn lists_differences() -> bool {
    (CALL.get()).is_some_and(|call| !call.keywords.contains_key("samples"))
}

/// `table` is empty unless the report has many.
pub(super) fn send_differences(table: &str, rows: impl Iterator<Item = Difference>) -> Result<()> {
    if !lists_differences() {
        return Ok(());
    }
    for row in rows {
        let row = serde_json::to_string(&row).expect("a difference has only string keys");
        let line = format!("{}\t{row}\n", json!(table));
        io::stdout().write_all(line.as_bytes()).map_err(|error| {
            let message = format!("cannot keep the differing rows in TMPDIR: {error}");
            Error::new(ErrorKind::Io, message)
        })?;
    }
    Ok(())
}

pub(super) fn send_report(
    subject: &Subject,
    report: &Report,
    text: fn(&Subject, &Report) -> String,
) {
    if is_on() {
        let mut message = shown(subject, report, text);
        message["report"] = json!(report);
        send(&message);
    }
}

pub(super) fn send_whole(whole: &Whole) {
    if !is_on() {
        return;
    }
    for (name, subject, report) in whole.tables() {
        let mut message = shown(subject, report, diff::with_rows);
        message["table"] = json!(name);
        send(&message);
    }
    send(&json!({
        "whole": whole.render(Format::Json),
        "text": whole.terminal(ROWS_SHOWN / 2),
        "html": whole.for_notebook(ROWS_SHOWN),
    }));
}

fn shown(
    subject: &Subject,
    report: &Report,
    text: fn(&Subject, &Report) -> String,
) -> serde_json::Value {
    let report = &report::abridged(report, ROWS_SHOWN);
    json!({"text": text(subject, report), "html": report::for_notebook(subject, report)})
}

/// If this fails, nobody is there to be told.
fn send(message: &serde_json::Value) {
    let line = format!("{MARK}{message}\n");
    io::stderr().write_all(line.as_bytes()).ok();
}
