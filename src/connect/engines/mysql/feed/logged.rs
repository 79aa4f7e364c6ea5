//! How a table's rows appear in the binlog, which names no column and shows no cascade.

use super::rows;
use crate::connect::engines::mysql::session::MySqlSession;
use crate::connect::engines::mysql::sql::{quote, text};
use crate::connect::sql::{Session, Texts, is_refusal};
use crate::connect::{Field, Grammar, Lack, Scan, Structure, TableInfo};
use crate::model::Result;

/// Others keep their rows elsewhere, or lose them without a word.
const ENGINES: [&str; 5] = ["InnoDB", "MyISAM", "Aria", "ROCKSDB", "ARCHIVE"];

pub(super) struct Table {
    pub place: [String; 2],
    pub key: Vec<Field>,
    pub key_places: Vec<Place>,
    pub parents: Vec<Parent>,
}

/// Where a column is in a row, and what the log does not say of it.
pub(super) struct Place {
    pub at: usize,
    pub is_unsigned: bool,
    pub bytes: usize,
}

/// A table from which a change cascades, directly or through others.
pub(super) struct Parent {
    pub place: [String; 2],
    pub cascades_deletes: bool,
    /// The columns whose updates cascade. `None` stands for any column.
    pub cascading: Vec<Option<usize>>,
}

impl Table {
    pub(super) async fn read(
        session: &mut MySqlSession,
        scan: &Scan,
        account: &str,
    ) -> Result<Result<Self, Lack>> {
        let place = &scan.table.place;
        let engine = format!(
            "SELECT engine FROM information_schema.tables WHERE {}",
            named(place)
        );
        let engine = session.texts(&engine).await?.pop();
        let engine = engine.as_ref().map_or("", |it| it.text(0));
        let columns = columns(session, place).await?;
        let why = if scan.table.hides_columns {
            "the account may not read every column, so it cannot tell where the key is in the binlog"
        } else if !ENGINES.contains(&engine) {
            "the binlog does not show all that happens in its storage engine"
        } else if columns.iter().any(|it| it.text(2).contains("mariadb-5.3")) {
            "the binlog does not say how long its times are, until the table is rebuilt"
        } else {
            ""
        };
        let lack = (!why.is_empty()).then(|| Lack::Inherent(why.to_owned()));
        if let Some(lack) = lack.or_else(|| Lack::of_key(scan, |it| rows::is_readable(&it.column)))
        {
            return Ok(Err(lack));
        }
        let key_places = scan
            .key()
            .iter()
            .map(|it| place_of(&it.column.name, &columns));
        let Some(key_places) = key_places.collect() else {
            return Ok(Err(Lack::Fault("its key has changed".to_owned())));
        };
        let parents = parents(session, place).await?.map_err(|hidden| {
            Lack::Fault(format!(
                "a change may cascade through a table that the account may not read: GRANT SELECT ON {hidden} TO {account};"
            ))
        });
        Ok(parents.map(|parents| Self {
            place: place.clone(),
            key: scan.key().to_vec(),
            key_places,
            parents,
        }))
    }
}

fn named([schema, name]: &[String; 2]) -> String {
    format!(
        "table_schema = {} AND table_name = {}",
        text(schema),
        text(name)
    )
}

async fn columns(session: &mut MySqlSession, place: &[String; 2]) -> Result<Texts> {
    let query = format!(
        "SELECT column_name, ordinal_position, column_type, character_octet_length \
         FROM information_schema.columns WHERE {}",
        named(place)
    );
    session.texts(&query).await
}

fn place_of(column: &str, columns: &Texts) -> Option<Place> {
    let row = columns
        .iter()
        .find(|it| it.text(0).eq_ignore_ascii_case(column))?;
    Some(Place {
        at: row.parse::<usize>(1).ok()?.checked_sub(1)?,
        is_unsigned: row.text(2).contains("unsigned"),
        bytes: row.parse(3).unwrap_or(0),
    })
}

/// Or the name of a table on the way that the account may not read.
async fn parents(
    session: &mut MySqlSession,
    place: &[String; 2],
) -> Result<Result<Vec<Parent>, String>> {
    let (mut parents, mut children) = (Vec::new(), indexmap::IndexSet::from([place.clone()]));
    let (mut next, mut versioned) = (0, Vec::new());
    while let Some(child) = children.get_index(next).cloned() {
        next += 1;
        let name = format!("{}.{}", quote(&child[0]), quote(&child[1]));
        let rows = match session.texts(&format!("SHOW CREATE TABLE {name}")).await {
            Err(error) if is_refusal(&error) => return Ok(Err(name)),
            rows => rows?,
        };
        let statements = Vec::from_iter(rows.iter().map(|row| row.text(1)));
        if statements.concat().contains("WITH SYSTEM VERSIONING") {
            versioned.push(child.clone());
        }
        let table = TableInfo {
            place: child,
            ..TableInfo::default()
        };
        for key in Structure::parse(&statements, Grammar::MySql, &table).foreign_keys {
            let cascades = |event: &str| {
                key.actions
                    .iter()
                    .any(|it| it.to_uppercase().contains(event))
            };
            let (cascades_deletes, cascades_updates) = (cascades("DELETE"), cascades("UPDATE"));
            if cascades_deletes || cascades_updates {
                let columns = columns(session, &key.parent).await?;
                let referenced = key.parent_columns.iter().filter(|_| cascades_updates);
                parents.push(Parent {
                    cascading: referenced
                        .map(|it| Some(place_of(it, &columns)?.at))
                        .collect(),
                    place: key.parent.clone(),
                    cascades_deletes,
                });
                children.insert(key.parent);
            }
        }
    }
    // Their deletes are logged as updates.
    for parent in parents
        .iter_mut()
        .filter(|it| versioned.contains(&it.place))
    {
        parent.cascading.push(None);
    }
    Ok(Ok(parents))
}
