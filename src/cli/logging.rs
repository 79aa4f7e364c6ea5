//! Log output, on stderr.

use std::fmt;
use std::io::{self, Write};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::OWN_SECRETS;
use crate::text::{json, line};

#[derive(clap::Args)]
pub(super) struct LogArgs {
    /// Text for people, or a JSON object on each line
    #[arg(
        long,
        value_enum,
        value_name = "FORMAT",
        env = "ROWDRIFT_LOG_FORMAT",
        default_value = "text"
    )]
    log_format: Format,

    /// error, warn, info, debug or off
    #[arg(
        long,
        value_name = "LEVEL",
        env = "ROWDRIFT_LOG",
        default_value = "info"
    )]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogArgs {
    pub fn start(&self) {
        // The engine's steps are detail here, where each run has a line of its own.
        let engine = if self.log_level == LevelFilter::INFO {
            LevelFilter::WARN
        } else {
            self.log_level
        };
        start(self.log_format, self.log_level, engine);
    }
}

/// Text logs, for a command that has no flags for them.
pub(super) fn text(level: LevelFilter) {
    start(Format::Text, level, level);
}

fn start(format: Format, level: LevelFilter, engine: LevelFilter) {
    // Libraries stay silent at every level: they would log statements and URLs, which can hold secrets.
    let targets = [
        ("rowdrift", level),
        ("rowdrift::diff", engine),
        ("rowdrift::connect", engine),
    ];
    let logs = tracing_subscriber::registry().with(Targets::new().with_targets(targets));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match format {
        Format::Text => {
            let lines = lines.fmt_fields(debug_fn(write_field).delimited(" "));
            logs.with(lines.with_ansi(console::colors_enabled_stderr()))
                .init();
        }
        Format::Json => {
            let lines = lines.json().flatten_event(true);
            logs.with(lines.with_writer(|| EscapedJson)).init();
        }
    }
}

/// Names and a server's messages can neither forge a line nor drive the terminal.
fn write_field(out: &mut Writer, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    if field.name() != "message" {
        write!(out, "{field}=")?;
    }
    out.write_str(&line(&OWN_SECRETS.scrub(&format!("{value:?}"))))
}

/// Takes whole lines, and escapes the control characters that JSON lets through.
struct EscapedJson;

impl Write for EscapedJson {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        io::stderr().write_all(json(&text).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
