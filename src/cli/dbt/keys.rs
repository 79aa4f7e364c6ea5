//! The keys that a dbt project declares for its models.

use std::collections::HashMap;

use super::manifest::{Column, Manifest, Node, strings};

/// data-diff's mark for a key's columns.
const MARK: &str = "primary-key";

/// The tests that hold for all rows, by the model that they test.
pub(super) struct Tests<'a>(HashMap<&'a str, Vec<&'a Node>>);

impl<'a> Tests<'a> {
    pub fn of(manifest: &'a Manifest) -> Self {
        let mut tests = HashMap::<_, Vec<_>>::new();
        for test in (manifest.nodes.values()).filter(|it| it.config["where"].is_null()) {
            if let Some(model) = &test.attached_node {
                tests.entry(model.as_str()).or_default().push(test);
            }
        }
        Self(tests)
    }

    /// The model's keys, the surest first. Each is a list of columns.
    pub fn keys(&self, id: &str, model: &Node) -> Vec<Vec<String>> {
        let tested = |name: &str, argument: &str| {
            let tests = self.0.get(id).into_iter().flatten();
            let tests = tests
                .map(|it| &it.test_metadata)
                .filter(|it| it["name"] == name);
            Vec::from_iter(tests.map(|it| strings(&it["kwargs"][argument])))
        };
        let columns = |is_meant: &dyn Fn(&Column) -> bool| {
            let meant = model.columns.iter().filter(|(_, column)| is_meant(column));
            Vec::from_iter(meant.map(|(name, _)| name.clone()))
        };
        let constrained = |kind: &str| {
            let alone = columns(&|it| it.constraints.iter().any(|it| it.kind == kind));
            let together = model.constraints.iter().filter(|it| it.kind == kind);
            let together = together.map(|it| strings(&it.columns));
            Vec::from_iter(together.chain(alone.into_iter().map(|it| vec![it])))
        };
        let marked = columns(&|it| {
            let is_tagged = it
                .tags
                .iter()
                .chain(&strings(&it.config["tags"]))
                .any(|it| it == MARK);
            is_tagged || it.meta[MARK] == true || it.config["meta"][MARK] == true
        });
        let not_null = tested("not_null", "column_name");
        let unique = tested("unique", "column_name").into_iter();
        let (never_null, maybe_null) = unique.partition(|it| not_null.contains(it));
        let keys: [Vec<_>; 8] = [
            vec![marked],
            constrained("primary_key"),
            never_null,
            tested("unique_combination_of_columns", "combination_of_columns"),
            tested("expect_compound_columns_to_be_unique", "column_list"),
            constrained("unique"),
            maybe_null,
            // It says what an incremental run replaces, which may be a whole day.
            vec![strings(&model.config["unique_key"])],
        ];
        let keys = keys.into_iter().flatten().filter(|key| !key.is_empty());
        keys.map(|key| key.iter().flat_map(|it| names(it)).collect())
            .collect()
    }
}

/// dbt pastes these into SQL, so people write `"Id"` and `a, b`. An expression is then no column's name.
fn names(sql: &str) -> impl Iterator<Item = String> {
    let parts = sql.trim_matches(['(', ')', ' ']).split(',');
    parts.map(|it| it.trim().trim_matches(['"', '`']).to_owned())
}
