//! Which column of the target goes with each column of the source, and which are asked for.

use std::sync::Arc;

use super::Options;
use crate::connect::TableInfo;
use crate::model::{
    Column, Error, ErrorKind, Match, Normalization, Normalize, Result, Side, Sides, find_name,
    fits, nearest,
};

/// The columns of two tables, matched by name. Columns are positions in their own table.
pub(crate) struct ColumnPairs<'a> {
    tables: &'a Sides<Arc<TableInfo>>,
    options: &'a Options,
    /// For each column of the source.
    partners: Vec<Match>,
    ignored: Sides<Vec<usize>>,
    /// Columns of the source, each with one of its rules.
    normalized: Vec<(usize, Normalization)>,
}

impl<'a> ColumnPairs<'a> {
    pub(crate) fn new(tables: &'a Sides<Arc<TableInfo>>, options: &'a Options) -> Result<Self> {
        let partners = tables.source.columns.iter().map(|_| Match::None).collect();
        let mut pairs = Self {
            tables,
            options,
            partners,
            ignored: Sides::default(),
            normalized: Vec::new(),
        };
        for (source, target) in &options.rename {
            let source = pairs.find(Side::Source, source)?;
            let target = pairs.find(Side::Target, target)?;
            pairs.partners[source] = Match::One(target);
        }
        // Exact names first, so that a loose match cannot take another column's partner.
        pairs.match_up(true);
        pairs.match_up(options.case_sensitive);
        for pattern in &options.ignore {
            let found = pairs.meant_by(pattern)?;
            pairs.ignored.source.extend(found.source);
            pairs.ignored.target.extend(found.target);
        }
        for (pattern, rule) in &options.normalize {
            let columns = pairs.named_by(pattern)?.into_iter();
            pairs
                .normalized
                .extend(columns.map(|column| (column, *rule)));
        }
        Ok(pairs)
    }

    /// The columns of either side that a name or wildcard means. A closer match on one side
    /// rules out a looser one on the other: `__deleted` is not also `deleted`.
    fn meant_by(&self, pattern: &str) -> Result<Sides<Vec<usize>>> {
        let mut found = match Sides::from_fn(|side| self.matching(side, pattern)) {
            Sides {
                source: Err(error),
                target: Err(_),
            } => return Err(error),
            found => found.map(Result::unwrap_or_default),
        };
        if let (&[source], &[target]) = (&found.source[..], &found.target[..])
            && !self.is_wildcard(pattern)
        {
            let names = [
                self.name(Side::Source, source),
                self.name(Side::Target, target),
            ];
            if let Match::One(closer) = find_name(pattern, names.into_iter()) {
                found[Side::BOTH[closer].other()].clear();
            }
        }
        Ok(found)
    }

    fn match_up(&mut self, exactly: bool) {
        for source in 0..self.partners.len() {
            if self.partners[source] != Match::None {
                continue;
            }
            let free: Vec<usize> = (0..self.tables.target.columns.len())
                .filter(|target| self.source_of(*target).is_none())
                .filter(|target| exactly || !self.is_ignored_mark(source, *target))
                .collect();
            let names = free.iter().map(|target| self.name(Side::Target, *target));
            self.partners[source] = match find(self.name(Side::Source, source), names, exactly) {
                Match::One(at) => Match::One(free[at]),
                Match::Several(all) => Match::Several(all.iter().map(|at| free[*at]).collect()),
                Match::None => Match::None,
            };
        }
    }

    /// A pipeline's own `__deleted` must not take the source's new `deleted` along into what is ignored.
    fn is_ignored_mark(&self, source: usize, target: usize) -> bool {
        let names = |pattern: &String| {
            self.matching(Side::Target, pattern)
                .is_ok_and(|it| it.contains(&target))
        };
        self.name(Side::Target, target).starts_with('_')
            && !self.name(Side::Source, source).starts_with('_')
            && (self.options.ignore.iter())
                .any(|pattern| pattern.starts_with('_') && names(pattern))
    }

    pub(crate) fn name(&self, side: Side, column: usize) -> &'a str {
        &self.tables[side].columns[column].name
    }

    fn names(&self, side: Side) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.tables[side]
            .columns
            .iter()
            .map(|column| column.name.as_str())
    }

    /// The column that a user means by a name.
    pub(crate) fn find(&self, side: Side, name: &str) -> Result<usize> {
        match find(name, self.names(side), self.options.case_sensitive) {
            Match::One(column) => Ok(column),
            Match::Several(all) => Err(self.ambiguous(name, side, &all)),
            Match::None => {
                let hint = nearest(name, self.names(side))
                    .map(|near| format!("; did you mean {near}?"))
                    .unwrap_or_default();
                Err(Error::new(
                    ErrorKind::NotFound,
                    format!(
                        "{side}: column {name:?} does not exist in {}{hint}",
                        self.tables[side].label
                    ),
                ))
            }
        }
    }

    fn ambiguous(&self, name: &str, side: Side, columns: &[usize]) -> Error {
        let names = Vec::from_iter(columns.iter().map(|column| self.name(side, *column)));
        Error::invalid(format!(
            "{side}: column {name:?} could mean {}; write it exactly, or use a rename",
            names.join(" or ")
        ))
    }

    pub(crate) fn is_wildcard(&self, pattern: &str) -> bool {
        pattern.contains('%') && !self.names(Side::Source).any(|name| name == pattern)
    }

    fn matching(&self, side: Side, pattern: &str) -> Result<Vec<usize>> {
        if !self.is_wildcard(pattern) {
            return Ok(vec![self.find(side, pattern)?]);
        }
        let fold = |text: &str| {
            if self.options.case_sensitive {
                text.to_owned()
            } else {
                text.to_lowercase()
            }
        };
        Ok(self
            .names(side)
            .enumerate()
            .filter(|(_, name)| fits(&fold(pattern), &fold(name)))
            .map(|(column, _)| column)
            .collect())
    }

    /// `None` if the target lacks the column.
    pub(crate) fn partner(&self, source: usize) -> Result<Option<usize>> {
        match &self.partners[source] {
            Match::One(target) => Ok(Some(*target)),
            Match::Several(all) => {
                Err(self.ambiguous(self.name(Side::Source, source), Side::Target, all))
            }
            Match::None => Ok(None),
        }
    }

    /// A column and its partner as they are read, unless no reading of them gives a right answer.
    pub(crate) fn columns(&self, source: usize) -> Result<Sides<Column>> {
        let target = (self.partner(source)?)
            .ok_or_else(|| Error::invalid("a compared column has no partner"))?;
        let pair = Sides::new(
            &self.tables.source.columns[source],
            &self.tables.target.columns[target],
        );
        for side in Side::BOTH {
            if let Some(reason) = pair[side].lossy {
                return Err(Error::invalid(format!(
                    "{side}: column {:?} {reason}",
                    pair[side].name
                )));
            }
        }
        let mut normalize = Normalize::default();
        for (_, rule) in self.normalized.iter().filter(|(it, _)| *it == source) {
            let added = normalize.add(*rule);
            added.map_err(|error| error.at(format!("column {:?}", pair.source.name)))?;
        }
        Ok(Sides::from_fn(|side| {
            pair[side].against(pair[side.other()], normalize)
        }))
    }

    /// The source's columns that a name or wildcard means, by their name on either side.
    pub(crate) fn named_by(&self, pattern: &str) -> Result<Vec<usize>> {
        let Sides { mut source, target } = self.meant_by(pattern)?;
        source.extend(target.into_iter().filter_map(|it| self.source_of(it)));
        Ok(source)
    }

    /// A column that both sides must have.
    pub(crate) fn find_on_both(&self, name: &str) -> Result<usize> {
        let source = self.find(Side::Source, name)?;
        if self.partner(source)?.is_none() {
            self.find(Side::Target, name)?;
            return Err(Error::invalid(format!(
                "target: column {name:?} is paired with another column already"
            )));
        }
        Ok(source)
    }

    pub(crate) fn source_of(&self, target: usize) -> Option<usize> {
        self.partners
            .iter()
            .position(|partner| *partner == Match::One(target))
    }

    pub(crate) fn is_ignored(&self, source: usize) -> bool {
        self.ignored.source.contains(&source)
            || matches!(self.partners[source], Match::One(it) if self.ignored.target.contains(&it))
    }

    /// The source's columns that are asked for, in table order, whether or not the target has them.
    pub(crate) fn wanted(&self) -> Result<Vec<usize>> {
        let (source, named) = (&self.tables.source, &self.options.columns);
        if source.hides_columns && (named.is_empty() || named.iter().any(|it| self.is_wildcard(it)))
        {
            return Err(Error::new(
                ErrorKind::Denied,
                format!(
                    "source: the account may not read every column of {}, and cannot see which it lacks; \
                 grant it SELECT on the table, or name the columns to compare with --columns, without %",
                    source.label
                ),
            ));
        }
        let mut wanted = Vec::new();
        for pattern in &self.options.columns {
            let matching = self.matching(Side::Source, pattern)?;
            if matching.is_empty() {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("source: no column matches {pattern:?}"),
                ));
            }
            wanted.extend(matching);
        }
        let is_wanted = |source: &usize| {
            (self.options.columns.is_empty() || wanted.contains(source))
                && !self.is_ignored(*source)
        };
        Ok((0..self.partners.len()).filter(is_wanted).collect())
    }

    /// The columns of either side that are not among these of the source, nor their partners.
    pub(crate) fn left_out(&self, compared: &[usize]) -> Vec<String> {
        let source = self
            .names(Side::Source)
            .enumerate()
            .filter(|(at, _)| !compared.contains(at));
        let target = self
            .names(Side::Target)
            .enumerate()
            .filter(|(at, _)| self.source_of(*at).is_none());
        source
            .chain(target)
            .map(|(_, name)| name.to_owned())
            .collect()
    }

    /// The columns that only the target has and that no setting accounts for.
    pub(crate) fn added(&self) -> impl Iterator<Item = &'a str> {
        let is_added = move |column: &usize| {
            let asked_for = |pattern: &String| {
                self.matching(Side::Target, pattern)
                    .is_ok_and(|found| found.contains(column))
            };
            self.source_of(*column).is_none()
                && (self.options.columns.is_empty() || self.options.columns.iter().any(asked_for))
                && !self.ignored.target.contains(column)
                && !self
                    .tables
                    .target
                    .latest_by
                    .contains(&self.tables.target.columns[*column])
        };
        let columns = (0..self.tables.target.columns.len()).filter(is_added);
        columns.map(|column| self.name(Side::Target, column))
    }
}

fn find<'a>(name: &str, mut names: impl Iterator<Item = &'a str> + Clone, exactly: bool) -> Match {
    if exactly {
        names
            .position(|other| other == name)
            .map_or(Match::None, Match::One)
    } else {
        find_name(name, names)
    }
}
