//! Settings that are meant for many tables, of which each has only some of the columns.

use std::sync::Arc;

use super::Options;
use crate::connect::TableInfo;
use crate::model::{Match, Side, Sides, find_name, fits};

impl Options {
    /// The columns and patterns that its settings name.
    pub(crate) fn column_names(&self) -> Vec<String> {
        let lists = [&self.key, &self.columns, &self.ignore, &self.mask]
            .into_iter()
            .flatten();
        let names = lists
            .chain(&self.update_column)
            .chain(self.rename.iter().map(|(name, _)| name))
            .chain(self.tolerance.iter().map(|(name, _)| name))
            .chain(self.normalize.iter().map(|(name, _)| name));
        names.cloned().collect()
    }

    /// Drops what is said of optional columns that these tables lack.
    pub(crate) fn fit_to(&mut self, tables: &Sides<Arc<TableInfo>>) {
        let optional = std::mem::take(&mut self.optional_columns);
        let has = |side: Side, name: &str| {
            let mut names = tables[side].columns.iter().map(|it| it.name.as_str());
            match name.contains('%') {
                true => names.any(|it| fits(&name.to_lowercase(), &it.to_lowercase())),
                false => find_name(name, names) != Match::None,
            }
        };
        let in_source = |name: &String| !optional.contains(name) || has(Side::Source, name);
        let in_either = |name: &String| in_source(name) || has(Side::Target, name);
        self.columns.retain(in_source);
        self.ignore.retain(in_either);
        self.mask.retain(in_either);
        self.normalize.retain(|(name, _)| in_either(name));
        self.tolerance.retain(|(name, _)| in_source(name));
        self.rename.retain(|(source, target)| {
            !optional.contains(source) || has(Side::Source, source) && has(Side::Target, target)
        });
        if !self.key.iter().all(in_source) {
            self.key.clear();
        }
        if self
            .update_column
            .take_if(|name| !in_source(name))
            .is_some()
        {
            self.max_age = None;
        }
    }
}
