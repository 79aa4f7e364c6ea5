//! A cut-over moves databases, so pairs that are written out must leave nothing of their connections unnamed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::selection::{NOT_ASKED_FOR, Selection};
use crate::cli::report::Whole;
use crate::config::Config;
use crate::connect::Relation;
use crate::discover::{Scope, discover, unnamed};
use crate::model::{Side, Sides};

/// By connection, the texts that mean what the entries under `databases` have found.
pub(super) type Listed = HashMap<String, HashSet<String>>;

/// If only some of the written pairs were asked for, the rest of their databases is left out with the others.
pub(super) async fn find_unnamed(config: &Config, selection: &Selection, whole: &mut Whole) {
    let is_partial = selection
        .pairs
        .iter()
        .filter(|it| it.database.is_none())
        .count()
        < config.pairs.len();
    let (mut named, mut routes) = (BTreeMap::<_, (Side, Vec<&str>)>::new(), BTreeSet::new());
    for pair in &config.pairs {
        routes.insert(pair.comparison.sides().map(|it| &it.connection));
        for (side, own) in Side::BOTH.into_iter().zip(pair.comparison.sides()) {
            let (first, names) = named.entry(&own.connection).or_insert((side, Vec::new()));
            if side == Side::Source {
                *first = side;
            }
            if let Relation::Named(name) = &own.relation {
                names.push(name);
            }
        }
    }
    let database = |connection: &String| config.connections[connection].database.clone();
    for (connection, (side, names)) in named {
        let unnamed = match unnamed(
            &database(connection),
            side,
            &names,
            selection.listed.get(connection),
        )
        .await
        {
            Ok(unnamed) => unnamed,
            Err(error) => {
                whole.add_doubt(connection.clone(), error.to_string());
                continue;
            }
        };
        let prefix = format!("{connection}:");
        if is_partial {
            let names = unnamed.tables.iter().chain(&unnamed.sequences);
            names.for_each(|name| whole.add_excluded(format!("{prefix}{name}"), NOT_ASKED_FOR));
            continue;
        }
        for table in unnamed.tables {
            whole.add_unnamed(format!("{prefix}{table}"));
        }
        for (name, doubt) in unnamed.doubts {
            whole.add_doubt(format!("{prefix}{name}"), doubt);
        }
        let copies = routes
            .iter()
            .filter(|[source, target]| *source == connection && source != target);
        for [source, target] in copies.filter(|_| !unnamed.sequences.is_empty()) {
            let databases = Sides::new(*source, *target).map(database);
            match discover(&databases, &Scope::default()).await {
                Ok(mut found) => {
                    found.sequences.retain(|it| {
                        unnamed
                            .sequences
                            .iter()
                            .any(|own| own == it.written(Side::Source))
                    });
                    whole
                        .add_sequences(&prefix, &databases, &found.sequences)
                        .await;
                }
                Err(error) => {
                    whole.add_doubt(connection.clone(), format!("its sequences: {error}"))
                }
            }
        }
    }
}
