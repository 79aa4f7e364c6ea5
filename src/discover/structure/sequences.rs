//! Sequences that would hand out a number again.

use super::{Flaw, FlawKind, flaw};
use crate::connect::{Context, Counter, Database, Position};
use crate::diff::Reader;
use crate::discover::Found;
use crate::model::{Result, Side, Sides};

/// The column is read first, so that a row which is inserted meanwhile cannot make its sequence look behind.
pub(super) async fn lag(target: &Reader, counter: &Counter) -> Result<Option<Flaw>> {
    let Some(sequence) = &counter.sequence else {
        return Ok(None);
    };
    let (sql, column) = (target.connector().sql("a sequence")?, &counter.column);
    let Some([lowest, highest]) = sql
        .ends(&target.context, &target.scan.table, column)
        .await?
    else {
        return Ok(None);
    };
    let Position { next, descends } = sql.position(&target.context, sequence).await?;
    let (end, is_behind) = match descends {
        true => (lowest, next >= lowest),
        false => (highest, next <= highest),
    };
    let name = sequence.join(".");
    let text = format!("the sequence {name} gives {next} next, but {column} has reached {end}");
    Ok(is_behind.then(|| flaw(FlawKind::SequenceBehind, text)))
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
    let is_behind = if source.descends {
        target.next > source.next
    } else {
        target.next < source.next
    };
    let text = format!(
        "this sequence gives {} next in the target, and {} in the source",
        target.next, source.next
    );
    Ok(is_behind.then(|| flaw(FlawKind::SequenceBehind, text)))
}
