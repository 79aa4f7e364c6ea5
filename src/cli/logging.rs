//! Log output, on stderr.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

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
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match format {
        Format::Text => logs
            .with(lines.with_ansi(console::colors_enabled_stderr()))
            .init(),
        Format::Json => logs.with(lines.json().flatten_event(true)).init(),
    }
}
