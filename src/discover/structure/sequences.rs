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
        let counted = self
            .counter_in_source(column)
            .and_then(|it| it.sequence.as_ref());
        let source = match (counted, plan.readers.source.connector().sql("")) {
            // It only adds to what the target shows, so an account need not be able to read it.
            (Some(sequence), Ok(sql)) => sql
                .position(&plan.readers.source.context, sequence)
                .await
                .ok(),
            _ => None,
        };
        let is_as_far =
            source.is_some_and(|it| it.descends == descends && !position.is_short_of(it));
        let [own, other] = [Side::Target, Side::Source].map(|side| &self.described[side].place[0]);
        let is_borrowed = own != other
            && counted == Some(sequence)
            && sequence.len() > 1
            && sequence[0] == *other;
        let text = match end {
            _ if is_borrowed => {
                format!("{column} still takes its numbers from the source's sequence {name}")
            }
            _ if position.cycles && source.is_some_and(|it| it.cycles) => return Ok(None),
            _ if position.is_spent && !position.cycles => {
                format!("the sequence {name} has reached its end")
            }
            None => {
                let text = format!(
                    "the sequence {name} is short of the source's, so {column} may get the numbers of deleted rows"
                );
                return Ok(source
                    .filter(|_| !is_as_far)
                    .map(|_| flaw(FlawKind::Default, text)));
            }
            // One row far ahead, such as a sentinel, is in no more danger than it was in the source.
            Some(_) if is_as_far && !sql.holds(context, table, column, next).await? => {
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

    fn counter_in_source(&self, column: &str) -> Option<&Counter> {
        let mut counters = self.declared.source.counters.iter();
        counters.find(|it| {
            self.in_target(std::slice::from_ref(&it.column))
                .is_some_and(|it| it == [column])
        })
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
    if target.is_spent && !target.cycles && !source.is_spent {
        return Ok(Some(flaw(
            FlawKind::SequenceBehind,
            "this sequence has reached its end in the target".to_owned(),
        )));
    }
    let is_behind = target.is_short_of(source);
    let text = format!(
        "this sequence gives {} next in the target, and {} in the source",
        target.next, source.next
    );
    Ok(is_behind.then(|| flaw(FlawKind::SequenceBehind, text)))
}
