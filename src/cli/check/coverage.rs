//! A cut-over moves databases, so pairs that are written out must leave nothing of their connections unnamed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::cli::report::Whole;
use crate::config::Config;
use crate::connect::Relation;
use crate::discover::{Scope, discover, unnamed};
use crate::model::{Side, Sides};

/// By connection, the texts that mean what the entries under `databases` have found.
pub(super) type Listed = HashMap<String, HashSet<String>>;

pub(super) async fn find_unnamed(config: &Config, listed: &Listed, whole: &mut Whole) {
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
        let unnamed =
            match unnamed(&database(connection), side, &names, listed.get(connection)).await {
                Ok(unnamed) => unnamed,
                Err(error) => {
                    whole.add_doubt(connection.clone(), error.to_string());
                    continue;
                }
            };
        let prefix = format!("{connection}:");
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
