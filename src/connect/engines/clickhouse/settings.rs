//! The settings under which queries run, as far as the account may change them.

use super::session::ClickHouseSession;
use super::sql::text;
use crate::connect::sql::{Session, unreadable};
use crate::model::{Error, Result};

/// A setting's name and new value.
pub(super) type Change = (String, String);

/// Older servers lack some functions, and columns of the system tables.
const FIRST_MODERN_VERSION: u32 = 21;
/// Under any other value, a result may lack rows or be out of date, without an error.
/// The same goes for every overflow mode but `throw`.
const NEEDED: [(&str, &str); 6] = [
    ("additional_table_filters", "{}"),
    ("additional_result_filter", ""),
    ("skip_unavailable_shards", "0"),
    ("apply_deleted_mask", "1"),
    ("use_query_cache", "0"),
    ("empty_result_for_aggregation_by_empty_set", "0"),
];
/// Needed too, but a query sees them at their defaults, so they are always sent. A server that
/// keeps one fixed takes the value that it has, and refuses any other.
const HIDDEN: [(&str, &str); 3] = [("limit", "0"), ("offset", "0"), ("filter", "")];
/// Without these, some queries are refused or fetch more.
const HELPFUL: [(&str, &str); 9] = [
    ("cancel_http_readonly_queries_on_client_close", "1"),
    ("enable_positional_arguments", "1"),
    ("distributed_product_mode", "global"),
    ("max_query_size", "67108864"),
    ("max_ast_elements", "5000000"),
    ("max_expanded_ast_elements", "5000000"),
    ("output_format_json_quote_64bit_integers", "0"),
    ("output_format_json_quote_denormals", "1"),
    ("output_format_json_escape_forward_slashes", "0"),
];

pub(super) struct Found {
    pub is_old: bool,
    /// The setting `final` holds, which also reaches the tables behind a view or on other servers.
    pub merges_everywhere: bool,
}

/// A row of `system.settings`.
struct Setting<'a> {
    name: &'a str,
    value: &'a str,
    is_fixed: bool,
}

/// Asks first, since a server refuses a whole query for one setting that is unknown or fixed.
pub(super) async fn adjust(session: &mut ClickHouseSession, merges: bool) -> Result<Found> {
    let version = session.texts("SELECT version()").await?;
    let major = (version.first()).and_then(|row| row.text(0).split('.').next()?.parse().ok());
    let major: u32 = major.ok_or_else(|| unreadable("a version of ClickHouse"))?;
    let is_old = major < FIRST_MODERN_VERSION;

    let answer = session.texts(&settings_query(is_old)).await?;
    let listed = answer.iter().flat_map(|row| row.text(0).split('\0'));
    let settings = Vec::from_iter(listed.filter_map(Setting::parse));
    let readonly = settings.iter().find(|setting| setting.name == "readonly");
    let readonly = readonly.ok_or_else(|| unreadable("the account's settings"))?;
    let is_locked = is_old && readonly.value == "1";

    let seconds = session.timeout.as_secs().saturating_add(1);
    let (mut changes, mut merges_everywhere) = (Vec::new(), false);
    for mut setting in settings {
        setting.is_fixed |= is_locked;
        let change = setting.change(merges, seconds)?;
        merges_everywhere |= setting.name == "final" && (setting.value == "1" || change.is_some());
        changes.extend(change.map(|value| (setting.name.to_owned(), value)));
    }
    session.transport.change(changes).await?;
    Ok(Found {
        is_old,
        merges_everywhere,
    })
}

/// All in one cell, so that a limit on rows cannot hide itself.
fn settings_query(is_old: bool) -> String {
    let listed = NEEDED.iter().chain(&HIDDEN).chain(&HELPFUL);
    let names = listed.map(|(name, _)| *name);
    let names = names.chain(["readonly", "final", "max_execution_time"]);
    let is_fixed = match is_old {
        true => "0",
        false => "readonly OR isNotNull(max)",
    };
    format!(
        "SELECT arrayStringConcat(groupArray(concat(name, ' ', toString({is_fixed}), ' ', value)), '\\0') \
         FROM system.settings WHERE name IN ({}) OR name LIKE '%overflow_mode%'",
        Vec::from_iter(names.map(text)).join(", ")
    )
}

impl<'a> Setting<'a> {
    fn parse(listed: &'a str) -> Option<Self> {
        let (name, rest) = listed.split_once(' ')?;
        let (is_fixed, value) = rest.split_once(' ')?;
        Some(Self {
            name,
            value,
            is_fixed: is_fixed == "1",
        })
    }

    fn change(&self, merges: bool, seconds: u64) -> Result<Option<String>> {
        let among = |settings: &[(&str, &'static str)]| {
            let found = settings.iter().find(|(name, _)| *name == self.name);
            found.map(|(_, value)| *value)
        };
        if let Some(value) = among(&HIDDEN) {
            return Ok(Some(value.to_owned()));
        }
        let needed = among(&NEEDED).or(self.name.contains("overflow_mode").then_some("throw"));
        if let Some(needed) = needed.filter(|needed| self.is_fixed && *needed != self.value) {
            return Err(Error::invalid(format!(
                "the account cannot change its setting {} from '{}' to '{needed}', so rows could be missed; \
                 change it in the account's profile, or give the account readonly = 2",
                self.name, self.value
            )));
        }
        let is_sooner = |limit: f64| limit > 0.0 && limit <= seconds as f64;
        let wanted = match self.name {
            // Unlike 1, this lets a view or a query have settings of its own.
            "readonly" => (self.value == "0").then(|| "2".to_owned()),
            "final" => merges.then(|| "1".to_owned()),
            "max_execution_time" if self.value.parse().is_ok_and(is_sooner) => None,
            "max_execution_time" => Some(seconds.to_string()),
            _ => needed.or(among(&HELPFUL)).map(str::to_owned),
        };
        Ok(wanted.filter(|wanted| !self.is_fixed && wanted != self.value))
    }
}
