//! The settings that bear on a verdict, for whoever signs it off.

use crate::diff::Diff;
use crate::discover::{Scope, Waiver};
use crate::model::{Side, format_age};
use crate::secret::without_secret_strings;

/// Only those that are set, by their names in the configuration.
#[derive(Default)]
struct Settings(Vec<(String, String)>);

impl Settings {
    fn add(&mut self, label: impl Into<String>, values: impl IntoIterator<Item = impl ToString>) {
        let values = Vec::from_iter(values.into_iter().map(|it| it.to_string()));
        if !values.is_empty() {
            self.0.push((label.into(), values.join(", ")));
        }
    }
}

pub(super) fn of_scope(scope: &Scope) -> Vec<(String, String)> {
    let mut settings = Settings::default();
    for side in Side::BOTH {
        settings.add(format!("{side} schema"), &scope.schemas[side]);
    }
    settings.add(
        "target table",
        Some(scope.affixes.join("{table}")).filter(|it| it != "{table}"),
    );
    settings.add("tables", &scope.tables);
    settings.add("exclude", &scope.exclude);
    settings.0
}

pub(super) fn of_waivers(waivers: &[Waiver]) -> Vec<(String, String)> {
    let mut settings = Settings::default();
    settings.add("waive", waivers);
    settings.0
}

pub(super) fn of_comparison(
    Diff {
        tables, options, ..
    }: &Diff,
) -> Vec<(String, String)> {
    let mut settings = Settings::default();
    for side in Side::BOTH {
        let (database, own) = (tables[side].database(), &tables[side].options);
        settings.add(side.to_string(), [database.redacted_url()]);
        settings.add(
            format!("{side} timezone"),
            Some(database.zone()).filter(|it| *it != chrono_tz::UTC),
        );
        settings.add(
            format!("{side} where"),
            own.filter.as_deref().map(without_secret_strings),
        );
        // An expression may hold a salt, so only its column is named.
        settings.add(
            format!("{side} expressions"),
            own.expressions.iter().map(|(column, _)| column),
        );
        settings.add(format!("{side} latest_by"), &own.latest_by);
    }
    settings.add("key", &options.key);
    settings.add("columns", &options.columns);
    settings.add("ignore", &options.ignore);
    settings.add(
        "rename",
        options
            .rename
            .iter()
            .map(|(source, target)| format!("{source}={target}")),
    );
    settings.add(
        "tolerance",
        options
            .tolerance
            .iter()
            .map(|(column, amount)| format!("{column}={amount}")),
    );
    settings.add(
        "normalize",
        options
            .normalize
            .iter()
            .map(|(column, rule)| format!("{column}={rule}")),
    );
    settings.add("mask", &options.mask);
    settings.add(
        "where",
        options.filter.as_deref().map(without_secret_strings),
    );
    settings.add(
        "visible_rows_only",
        options.visible_rows_only.then_some(true),
    );
    settings.add("update_column", &options.update_column);
    settings.add("min_age", options.min_age.map(format_age));
    settings.add("max_age", options.max_age.map(format_age));
    settings.add(
        "recheck",
        Some(options.recheck)
            .filter(|it| !it.is_zero())
            .map(format_age),
    );
    settings.add("limit", options.limit);
    settings.0
}
