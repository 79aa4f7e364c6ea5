//! What a partitioned table declares in its partitions alone.

use std::collections::HashSet;

use super::{Flaw, FlawKind, TableStructure, Tables, flaw};
use crate::connect::{Partition, Relation};
use crate::diff::Plan;
use crate::model::{Result, Sides};

impl Tables<'_> {
    /// Rows for a lost partition are refused, even if it was empty. A table that shares no bounds with the source's
    /// is partitioned anew, and is not judged.
    pub(super) fn lost_partitions(&self) -> Vec<Flaw> {
        let Sides { source, target } = Sides::from_fn(|side| &self.declared[side].partitions);
        let bounds = HashSet::<_>::from_iter(target.iter().map(|it| &it.bounds[..]));
        let parents = HashSet::<_>::from_iter(bounds.iter().map(|it| &it[..it.len() - 1]));
        let is_leaf = |path: &[String]| bounds.contains(path) && !parents.contains(path);
        // Its rows may go to a partition further up, or to a default one beside it.
        let is_lost = |it: &&Partition| {
            let default =
                |depth: usize| [&it.bounds[..depth], &[Partition::DEFAULT.to_owned()]].concat();
            let is_taken = |depth| {
                is_leaf(&it.bounds[..=depth])
                    || !bounds.contains(&it.bounds[..=depth])
                        && bounds.contains(&default(depth)[..])
            };
            !bounds.contains(&it.bounds[..]) && !(0..it.bounds.len()).any(is_taken)
        };
        let is_alike = source.iter().any(|it| bounds.contains(&it.bounds[..])) || target.is_empty();
        let lost = source
            .iter()
            .filter(|_| is_alike && self.declared.target.is_partitioned)
            .filter(is_lost);
        let describe = |it: &Partition| {
            format!(
                "the target lacks the partition {} ({})",
                it.name,
                it.bounds.join(", ")
            )
        };
        lost.map(|it| flaw(FlawKind::Partition, describe(it)))
            .collect()
    }
}

impl TableStructure {
    /// Its twin has the same bounds. Without one, the target's table itself must hold what it declares.
    pub(super) async fn judge_partition(
        &mut self,
        plan: &Plan,
        whole: &Tables<'_>,
        partition: &Partition,
    ) -> Result<()> {
        let twin = whole
            .declared
            .target
            .partitions
            .iter()
            .find(|it| it.bounds == partition.bounds);
        let partitions = Sides::new(Some(partition), twin);
        let described = Sides::try_join(async |side| {
            let reader = &plan.readers[side];
            match partitions[side] {
                Some(it) => {
                    reader
                        .connector()
                        .describe(&reader.context, &Relation::Listed(it.written.clone()))
                        .await
                }
                None => Ok(whole.described[side].clone()),
            }
        })
        .await?;
        let tables = Tables::read(plan, Sides::from_fn(|side| &described[side])).await?;
        // What it inherits has been judged with its table.
        let mut flaws = tables.flaws();
        flaws.retain(|own| own.counts() && !self.flaws.iter().any(|it| it.text == own.text));
        let place = format!("in the partition {}, ", partition.name);
        self.flaws.extend(
            flaws
                .into_iter()
                .map(|it| flaw(it.kind, place.clone() + &it.text)),
        );
        let inherited = &whole.declared.source.foreign_keys;
        self.references.extend(
            tables
                .references(&place)
                .filter(|it| !inherited.contains(&it.source)),
        );
        Ok(())
    }
}
