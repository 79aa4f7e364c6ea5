//! The correctness suites. Their expected answers follow the rules in `docs/values.md`.

mod answer;
mod catalogue;
#[path = "../common/mod.rs"]
mod common;
mod files;
mod matrix;
mod properties;
mod search;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

use common::Engine;

fn main() -> ExitCode {
    let trials = [files::trials(), matrix::trials(), properties::trials()];
    libtest_mimic::run(
        &Arguments::from_args(),
        trials.into_iter().flatten().collect(),
    )
    .exit_code()
}

/// A test that is ignored by default if it needs a server.
fn trial(
    name: String,
    engines: [Engine; 2],
    test: impl FnOnce() -> Result<(), String> + Send + 'static,
) -> Trial {
    let needs_server = engines.into_iter().any(Engine::needs_server);
    Trial::test(name, || Ok(test()?)).with_ignored_flag(needs_server)
}

fn engine_pairs() -> impl Iterator<Item = [Engine; 2]> {
    (Engine::ALL.into_iter()).flat_map(|source| Engine::ALL.map(|target| [source, target]))
}
