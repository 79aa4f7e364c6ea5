//! Sequences that would hand out a number again.

use super::{Flaw, FlawKind, Tables, flaw};
use crate::connect::{Context, Counter, Database, Position};
use crate::diff::Plan;
use crate::discover::Found;
use crate::model::{Result, Side, Sides};

impl Position {
    fn is_short_of(self, other: Self) -> bool {
        match other.descends {
            true => self.next > other.next,
            false => self.next < other.next,
        }
    }
}

impl Tables<'_> {
    /// The column is read first, so that a row which is inserted meanwhile cannot make its sequence look behind.
    pub(super) async fn lag(&self, plan: &Plan, counter: &Counter) -> Result<Option<Flaw>> {
        let (Some(sequence), column) = (&counter.sequence, &counter.column) else {
            return Ok(None);
        };
        let (reader, table) = (&plan.readers.target, self.described.target);
        let (sql, context) = (reader.connector().sql("a sequence")?, &reader.context);
        let ends = sql.ends(context, table, column).await?;
        let position @ Position { next, descends, .. } = sql.position(context, sequence).await?;
        let end = ends.map(|[lowest, highest]| if descends { lowest } else { highest });
        let end = end.filter(|end| if descends { next >= *end } else { next <= *end });
        let name = sequence.join(".");
        let text = match end {
            _ if position.cycles => return Ok(None),
            _ if position.is_spent => format!("the sequence {name} has reached its end"),
            None => return Ok(None),
            // One row far ahead, such as a sentinel, is in no more danger than it was in the source.
            Some(_)
                if self.is_as_in_source(plan, column, position).await
                    && !sql.holds(context, table, column, next).await? =>
            {
                return Ok(None);
            }
            Some(_) if !plan.options.mask.is_empty() => {
                format!("the sequence {name} is behind {column}")
            }
            Some(end) => {
                format!("the sequence {name} gives {next} next, but {column} has reached {end}")
            }
        };
        Ok(Some(flaw(FlawKind::SequenceBehind, text)))
    }

    async fn is_as_in_source(&self, plan: &Plan, column: &str, target: Position) -> bool {
        let is_partner = |it: &&Counter| {
            self.in_target(std::slice::from_ref(&it.column))
                .is_some_and(|it| it == [column])
        };
        let sequence = self
            .declared
            .source
            .counters
            .iter()
            .find(is_partner)
            .and_then(|it| it.sequence.as_ref());
        let reader = &plan.readers.source;
        let (Some(sequence), Ok(sql)) = (sequence, reader.connector().sql("")) else {
            return false;
        };
        let source = sql.position(&reader.context, sequence).await;
        source.is_ok_and(|source| source.descends == target.descends && !target.is_short_of(source))
    }
}

/// Nothing says which column a free sequence fills, so it must be as far as the source's.
pub(crate) async fn sequence_flaw(
    databases: &Sides<Database>,
    found: &Found,
) -> Result<Option<Flaw>> {
    let Some(sequences) = Sides::from_fn(|side| found.sides[side].as_ref()).both() else {
        return Ok(Some(flaw(
            FlawKind::SequenceBehind,
            "the target lacks this sequence".to_owned(),
        )));
    };
    let Sides { source, target } = Sides::try_join(async |side: Side| {
        let name = [&sequences[side].schema, &sequences[side].name].map(String::clone);
        let sql = databases[side].connector().sql("a sequence")?;
        let position = sql.position(&Context::new(side, None), &name).await;
        position.map_err(|error| error.at(side))
    })
    .await?;
    let is_behind = target.is_short_of(source);
    let text = format!(
        "this sequence gives {} next in the target, and {} in the source",
        target.next, source.next
    );
    Ok(is_behind.then(|| flaw(FlawKind::SequenceBehind, text)))
}
