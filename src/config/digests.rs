//! The digests of settings that the state holds.
//!
//! An approval waives a check only if its digest is still the same, so the text that is hashed here is a stored
//! format. Never change it. Append a new setting, and only where it is set.

use sha2::{Digest, Sha256};

use super::audit::{Check, Demand};
use super::{Comparison, NamedSide, Share};
use crate::compare::Options;
use crate::connect::{Relation, SideOptions};
use crate::model::{Algorithm, Amount, Tolerance};

/// The first `bytes` of a text's SHA-256.
pub(crate) fn digest(text: &str, bytes: usize) -> String {
    hex::encode(&Sha256::digest(text)[..bytes])
}

impl Check {
    /// Changes with the check's settings, and with the table's schema.
    pub fn digest(&self, schema_id: impl std::fmt::Display) -> String {
        let (name, blocking, demand) = (&self.name, self.blocking, demand(&self.demand));
        let check = format!("Check {{ name: {name:?}, blocking: {blocking}, demand: {demand} }}");
        digest(&format!("{check} {schema_id}"), 8)
    }
}

impl Comparison {
    /// Changes with every setting.
    pub fn stored_form(&self) -> String {
        // Taken apart, so that a new option cannot be forgotten. YAML has no keys for the last seven.
        let Options {
            key,
            columns,
            ignore,
            rename,
            tolerance,
            normalize,
            mask,
            filter,
            visible_rows_only,
            update_column,
            min_age,
            max_age,
            recheck,
            algorithm,
            bisection_factor,
            bisection_threshold,
            threads,
            case_sensitive: _,
            max_unverified: _,
            limit: _,
            samples: _,
            optional_columns: _,
            exact_times: _,
            needs_declared_key: _,
        } = &self.options;
        let [source, target] = self.sides().map(side);
        let min_age = min_age.unwrap_or_default();
        let tolerance = Vec::from_iter(tolerance.iter().map(column_tolerance)).join(", ");
        let algorithm = optional(*algorithm, |algorithm| match algorithm {
            Algorithm::Auto => "Auto",
            Algorithm::Hashdiff => "Hashdiff",
            Algorithm::Stream => "Stream",
            Algorithm::Joindiff => "Joindiff",
        });
        let mut text = format!(
            "Comparison {{ source: {source}, target: {target}, key: {key:?}, columns: {columns:?}, \
             ignore: {ignore:?}, rename: {rename:?}, tolerance: [{tolerance}], filter: {filter:?}, \
             update_column: {update_column:?}, min_age: {min_age:?}, max_age: {max_age:?}, \
             recheck: {recheck:?}, algorithm: {algorithm}, bisection_factor: {bisection_factor:?}, \
             bisection_threshold: {bisection_threshold:?}, threads: {threads:?} }}"
        );
        text.extend(visible_rows_only.then_some(" visible_rows_only"));
        text.extend(
            normalize
                .iter()
                .map(|(column, rule)| format!(" normalize {column:?} {rule}")),
        );
        text.extend(mask.iter().map(|column| format!(" mask {column:?}")));
        text
    }
}

fn demand(demand: &Demand) -> String {
    match demand {
        Demand::RowCount(limits) => format!(
            "RowCount(RowCount {{ min: {:?}, max: {:?}, min_added: {:?}, max_change: {} }})",
            limits.min,
            limits.max,
            limits.min_added,
            optional(limits.max_change, share)
        ),
        Demand::NotNull(columns) => format!("NotNull({columns:?})"),
        Demand::Unique(columns) => format!("Unique({columns:?})"),
        Demand::Freshness { column, max_age } => {
            format!("Freshness {{ column: {column:?}, max_age: {max_age:?} }}")
        }
        Demand::Matches {
            comparison,
            max_difference,
        } => format!(
            "Matches {{ comparison: {}, max_difference: {} }}",
            comparison.stored_form(),
            share(*max_difference)
        ),
        Demand::Changes(limits) => format!(
            "Changes(Changes {{ key: {:?}, ignore: {:?}, max_dropped: {}, max_changed: {} }})",
            limits.key,
            limits.ignore,
            optional(limits.max_dropped, share),
            optional(limits.max_changed, share)
        ),
        Demand::Sql(sql) => format!("Sql({sql:?})"),
        Demand::Command(words) => format!("Command({words:?})"),
    }
}

fn side(side: &NamedSide) -> String {
    let relation = match &side.relation {
        Relation::Named(name) | Relation::Listed(name) => format!("Table({name:?})"),
        Relation::Query(sql) => format!("Query({sql:?})"),
    };
    let SideOptions {
        filter,
        expressions,
        latest_by,
    } = &side.options;
    let connection = &side.connection;
    let mut text =
        format!("Side {{ connection: {connection:?}, source: {relation}, filter: {filter:?} }}");
    text.extend(
        expressions
            .iter()
            .map(|(column, sql)| format!(" expression {column:?} {sql:?}")),
    );
    text.extend(
        latest_by
            .iter()
            .map(|column| format!(" latest_by {column:?}")),
    );
    text
}

fn column_tolerance((column, tolerance): &(String, Tolerance)) -> String {
    let (kind, number) = match &tolerance.0 {
        Amount::Absolute(number) => ("Absolute", number),
        Amount::Percent(number) => ("Percent", number),
        Amount::Time(time) => return format!("({column:?}, Tolerance(Time({time:?})))"),
    };
    let (integer, scale) = number.as_bigint_and_exponent();
    let digits = integer.magnitude().to_u64_digits();
    let sign = if digits.is_empty() { "NoSign" } else { "Plus" };
    format!(
        "({column:?}, Tolerance({kind}(BigDecimal(sign={sign}, scale={scale}, digits={digits:?}))))"
    )
}

fn share(share: Share) -> String {
    format!("Share {{ parts: {} }}", share.of(10_u64.pow(14)))
}

fn optional<T, S: std::fmt::Display>(value: Option<T>, spell: impl Fn(T) -> S) -> String {
    value.map_or("None".to_owned(), |value| format!("Some({})", spell(value)))
}
