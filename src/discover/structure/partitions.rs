//! What a partitioned table declares in its partitions alone.

use super::{Flaw, FlawKind, TableStructure, Tables, flaw};
use crate::connect::{Partition, Relation};
use crate::diff::Plan;
use crate::model::{Result, Sides};

impl Tables<'_> {
    /// Rows for a lost partition are refused, even if it was empty. A table that is partitioned anew is not judged.
    pub(super) fn lost_partitions(&self) -> Vec<Flaw> {
        let Sides { source, target } = Sides::from_fn(|side| &self.declared[side].partitions);
        let has = |partitions: &[Partition], one: &Partition| {
            partitions.iter().any(|it| it.bounds == one.bounds)
        };
        let takes_any_row =
            !self.declared.target.is_partitioned || target.iter().any(|it| it.bounds == "DEFAULT");
        let is_alike = !takes_any_row && target.iter().all(|it| has(source, it));
        let lost = source.iter().filter(|it| is_alike && !has(target, it));
        let describe =
            |it: &Partition| format!("the target lacks the partition {} ({})", it.name, it.bounds);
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
