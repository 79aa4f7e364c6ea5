//! The figures of docs/performance.md. Run it through `scripts/benchmark`.
//!
//! Arguments name the sections to run. Every run's answer is checked before its time counts.

#[path = "../../tests/common/mod.rs"]
mod common;
mod daemon;
mod database;
mod following;
mod lake;
mod measure;
#[path = "../common/memory.rs"]
mod memory;
mod proxy;
mod sections;
mod servers;
#[path = "../../tests/monitor/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod tables;

use anyhow::{Result, bail};

use servers::Servers;

type Section = fn(&Servers) -> Result<()>;

const SECTIONS: [(&str, Section); 19] = [
    ("peer", sections::peer),
    ("floor", sections::floor),
    ("dense", sections::dense),
    ("keys", sections::keys),
    ("link", sections::link),
    ("window", sections::window),
    ("join", sections::join),
    ("wide", sections::wide),
    ("load", sections::load),
    ("scale", sections::scale),
    ("exports", lake::exports),
    ("folders", lake::folders),
    ("partitions", lake::partitions),
    ("clean", daemon::clean),
    ("large", daemon::large),
    ("open-keys", daemon::open_keys),
    ("tables", database::many_tables),
    ("follow", following::sizes),
    ("follow-busy", following::busy),
];

fn main() -> Result<()> {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        bail!(
            "{unknown:?} is no section; choose from {}",
            names.join(", ")
        );
    }
    let servers = Servers::from_environment()?;
    for (name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n== {name}");
            section(&servers)?;
        }
    }
    Ok(())
}
