//! Whether the server would show every change of a table, and the statements that make it so.

use sqlx::{AssertSqlSafe, PgConnection, Row};

use crate::connect::engines::postgres::errors::error;
use crate::connect::engines::postgres::sql::quote;
use crate::connect::{Lack, Scan};
use crate::model::Result;
use crate::wire::Relayed;

/// What any slot needs.
#[derive(Clone)]
pub(super) struct Server {
    /// Each ends in the statement that mends it.
    faults: Vec<String>,
}

impl Server {
    pub(super) async fn read(connection: &mut Relayed<PgConnection>) -> Result<Result<Self, Lack>> {
        if connection.server_version_num() < Some(140_000) {
            let why = "following needs PostgreSQL 14, which can end a silent session and its slot";
            return Ok(Err(Lack::Inherent(why.to_owned())));
        }
        // It is not prepared, since it may pass through a pooler.
        let query = "SELECT pg_backend_pid(), current_setting('wal_level') = 'logical', quote_ident(rolname), \
              rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles r \
                WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'USAGE')), \
              current_setting('max_replication_slots')::int, (SELECT count(*)::int FROM pg_replication_slots) \
            FROM pg_roles WHERE rolname = current_user";
        let row = sqlx::raw_sql(query).fetch_one(&mut **connection).await;
        let row = row.map_err(error)?;
        let number = |at| row.try_get::<i32, _>(at).map_err(error);
        if connection.process != Some(number(0)?) {
            let why = "the connection goes through a pooler, where a slot would outlive rowdrift; connect to the server itself";
            return Ok(Err(Lack::NotSetUp(why.to_owned())));
        }
        let mut faults = Vec::new();
        if !row.try_get::<bool, _>(1).map_err(error)? {
            faults.push(
                "wal_level is too low, and takes a restart: ALTER SYSTEM SET wal_level = logical;"
                    .to_owned(),
            );
        }
        if !row.try_get::<bool, _>(3).map_err(error)? {
            let role: &str = row.try_get(2).map_err(error)?;
            faults.push(format!(
                "the account may not read the log: ALTER ROLE {role} REPLICATION;"
            ));
        }
        // The last one is left for a standby.
        if number(5)? + 2 > number(4)? {
            faults.push(format!(
                "no slot is to spare, and more take a restart: ALTER SYSTEM SET max_replication_slots = {};",
                number(5)? + 10
            ));
        }
        Ok(Ok(Self { faults }))
    }
}

/// A table with its partitions and heirs. It changes with any DDL that could change a row, hide a change, or make its name mean
/// another table.
#[derive(PartialEq)]
pub(super) struct Published(Vec<Part>);

#[derive(PartialEq)]
struct Part {
    /// Its id and those of the tables that it is a partition of, under any of which its rows may be sent.
    line: Vec<i64>,
    name: String,
    /// `pg_class`'s letters for its kind and its persistence.
    kind: String,
    /// The columns by which the log names a row.
    identity: Vec<String>,
    /// Whether the publication takes all operations, if it exists.
    has_all_operations: Option<bool>,
    /// Whether a filter or a list of columns applies, if it is in the publication.
    is_filtered: Option<bool>,
    versions: String,
}

fn parts_query(has_filters: bool) -> String {
    let (filter, schemas) = match has_filters {
        true => (
            "prqual IS NOT NULL OR prattrs IS NOT NULL",
            "UNION ALL SELECT xmin::text, false FROM pg_publication_namespace \
             WHERE pnpubid = p.oid AND pnnspid IN (SELECT relnamespace FROM pg_class WHERE oid = ANY (line))",
        ),
        false => ("false", ""),
    };
    format!(
        "WITH RECURSIVE part(oid) AS (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace \
             WHERE nspname = $1::name AND relname = $2::name \
           UNION SELECT inhrelid FROM pg_inherits JOIN part ON inhparent = part.oid) \
         SELECT line::int8[], format('%s.%I', relnamespace::regnamespace, relname), relkind::text || relpersistence::text, \
           ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND attgenerated = '' \
             AND (relreplident = 'f' OR attnum IN (SELECT unnest(indkey[:indnkeyatts - 1]) FROM pg_index WHERE indrelid = c.oid \
               AND indisvalid AND indimmediate AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)) \
             ORDER BY attnum), \
           pubinsert AND pubupdate AND pubdelete AND pubtruncate, member.is_filtered, \
           concat_ws(' ', c.xmin, relfilenode, p.xmin, member.versions, \
             (SELECT string_agg(xmin::text, ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0), \
             to_regclass(quote_ident($2))::oid, \
             (SELECT sum(xmin::text::int8) FROM pg_db_role_setting WHERE setrole IN (0, to_regrole(quote_ident(session_user)))), \
             (SELECT sum(xmin::text::int8) FROM (SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid = ANY (ARRAY( \
                 SELECT oid FROM pg_class WHERE relkind = 'c' UNION SELECT typrelid FROM pg_type t JOIN pg_attribute ON atttypid = t.oid WHERE attrelid = c.oid) \
               )) AS own_types WHERE EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND atttypid >= 16384))) \
         FROM pg_class c LEFT JOIN pg_publication p ON pubname = $3::name, \
           LATERAL (SELECT ARRAY(SELECT c.oid UNION SELECT relid::oid FROM pg_partition_ancestors(c.oid) ORDER BY 1)) AS up (line), \
           LATERAL (SELECT string_agg(version, ',' ORDER BY version), bool_or(is_filtered) FROM ( \
             SELECT xmin::text, {filter} FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = ANY (line) \
             UNION ALL SELECT '', false WHERE puballtables {schemas}) AS ways (version, is_filtered)) AS member (versions, is_filtered) \
         WHERE c.oid = ANY (ARRAY(TABLE part)) ORDER BY c.oid"
    )
}

impl Published {
    pub(super) async fn read(
        connection: &mut Relayed<PgConnection>,
        publication: &str,
        [schema, name]: &[String; 2],
    ) -> Result<Self> {
        let query = parts_query(connection.server_version_num() >= Some(150_000));
        let asked = sqlx::query_as(AssertSqlSafe(query)).bind(schema).bind(name);
        let rows = asked.bind(publication).fetch_all(&mut **connection).await;
        let part = |(line, name, kind, identity, has_all_operations, is_filtered, versions)| Part {
            line,
            name,
            kind,
            identity,
            has_all_operations,
            is_filtered,
            versions,
        };
        Ok(Self(rows.map_err(error)?.into_iter().map(part).collect()))
    }

    pub(super) fn relations(&self) -> impl Iterator<Item = u32> {
        let ids = self.0.iter().flat_map(|part| &part.line);
        ids.map(|id| *id as u32)
    }

    pub(super) fn lack(&self, scan: &Scan, publication: &str, server: &Server) -> Option<Lack> {
        let Some(first) = self.0.first() else {
            return Some(Lack::Fault("the table is gone".to_owned()));
        };
        let stored = || self.0.iter().filter(|part| !part.kind.starts_with('p'));
        if let Some(why) = stored().find_map(|part| part.obstacle(scan)) {
            return Some(Lack::Inherent(why));
        }
        let (name, table) = (quote(publication), &scan.table.reference);
        let mut faults = server.faults.clone();
        if first.has_all_operations == Some(false) {
            faults.push(format!(
                "the publication {name} leaves out some operations, so name another in `publication`"
            ));
        }
        if stored().any(|part| part.is_filtered == Some(true)) {
            faults.push(format!(
                "the publication {name} has a row filter or a column list for it, so name another in `publication`"
            ));
        }
        let absent = Vec::from_iter(stored().filter(|part| part.is_filtered.is_none()));
        match (&absent[..], first.has_all_operations) {
            (_, None) => faults.push(format!(
                "there is no publication: CREATE PUBLICATION {name}; ALTER PUBLICATION {name} ADD TABLE {table};"
            )),
            ([], _) => return (!faults.is_empty()).then(|| Lack::Fault(faults.join("\n"))),
            (_, Some(false)) => {}
            _ if absent.len() == stored().count() => faults.push(format!(
                "the publication lacks it: ALTER PUBLICATION {name} ADD TABLE {table};"
            )),
            _ => faults.extend(absent.iter().map(|part| {
                format!("the publication lacks a part: ALTER PUBLICATION {name} ADD TABLE ONLY {};", part.name)
            })),
        }
        Some(Lack::NotSetUp(faults.join("\n")))
    }
}

impl Part {
    fn obstacle(&self, scan: &Scan) -> Option<String> {
        let Self { name, identity, .. } = self;
        let mut key = scan.key().iter().map(|field| &field.column.name);
        if self.kind != "rp" {
            Some(format!("{name} is not a plain, logged table"))
        } else if identity.is_empty() {
            Some(format!(
                "{name} has no primary key that can serve as its replica identity; do not publish it, since its updates and deletes would then fail"
            ))
        } else {
            let lacking = key.find(|column| !identity.contains(column))?;
            Some(format!(
                "the log names the rows of {name} by {}, without the key column {lacking}; use that as the pair's key",
                identity.join(", ")
            ))
        }
    }
}
