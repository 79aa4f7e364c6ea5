//! Saying so where a text file's differences are only in how it spells its values.

use super::RowLayout;
use crate::model::{
    Column, ColumnType, Conversion, Difference, Kind, Normalization, Normalize, Rule, Side, Sides,
    Study, Value,
};

type Texts<'a> = Sides<Option<&'a str>>;

impl RowLayout {
    /// Notes on the columns in which a setting would do away with every one of these differences.
    pub(super) fn spelling_notes(&self, samples: &[Difference]) -> Vec<String> {
        let (mut names, mut settings) = (Vec::new(), Vec::new());
        let is_in_file = |at: &usize| {
            self.columns[*at].iter().any(Column::is_untyped_text) && !self.masked.contains(at)
        };
        for at in (0..self.compared_width).filter(is_in_file) {
            let cells = self.differing_cells(at, samples);
            if !cells.is_empty()
                && let Some(setting) = setting(&self.columns[at], &cells)
            {
                names.push(self.name(at));
                settings.extend(Some(setting).filter(|it| !settings.contains(it)));
            }
        }
        let note = format!(
            "only the spelling differs in {}; add {}",
            names.join(", "),
            settings.join(" ")
        );
        Vec::from_iter((!names.is_empty()).then_some(note))
    }

    /// The setting under which all of these cells of one column would agree.
    pub(crate) fn spelling_setting<'a>(
        &self,
        at: usize,
        cells: impl Iterator<Item = &'a Sides<Value>>,
    ) -> Option<String> {
        if !self.columns[at].iter().any(|it| it.kind.is_textual()) {
            return None;
        }
        let shown = Vec::from_iter(cells.map(|it| Sides::from_fn(|side| it[side].shown())));
        let texts = shown
            .iter()
            .map(|it| Sides::from_fn(|side| it[side].as_deref()));
        setting(&self.columns[at], &Vec::from_iter(texts))
    }

    /// A key that is spelt otherwise makes missing and extra rows, which are taken in pairs.
    fn differing_cells<'a>(&self, at: usize, samples: &'a [Difference]) -> Vec<Texts<'a>> {
        if at < self.key_width {
            let parts = |kind| {
                samples
                    .iter()
                    .filter(move |it| it.kind == kind)
                    .map(|it| it.key[at].as_deref())
            };
            let pairs = parts(Kind::Missing).zip(parts(Kind::Extra));
            return pairs
                .filter(|(a, b)| a != b)
                .map(|(a, b)| Sides::new(a, b))
                .collect();
        }
        let cells = samples.iter().filter_map(|row| {
            let rows = Sides::new(&row.source, &row.target);
            rows.map(|cells| Some(cells.as_ref()?.get(self.name(at))?.as_deref()))
                .both()
        });
        cells.collect()
    }
}

/// The columns, with the notations that these cells show.
fn studied(columns: Sides<Column>, cells: &[Texts<'_>]) -> Option<Sides<Column>> {
    let Some(mut study) = Study::new(&columns, &Rule::for_values(&columns, false)?, false) else {
        return Some(columns);
    };
    for side in Side::BOTH {
        let texts = cells.iter().filter_map(|it| it[side]);
        texts.for_each(|text| study.add(side, Value::Text(text.into())));
    }
    study.settle(Sides::default()).ok()
}

fn setting(columns: &Sides<Column>, cells: &[Texts<'_>]) -> Option<String> {
    let all_agree = |columns: Sides<Column>| {
        Rule::for_values(&columns, false).is_some_and(|rule| {
            let read = |side: Side, text: Option<&str>| {
                let value = text.map_or(Value::Null, |text| Value::Text(text.into()));
                Conversion::convert(rule.conversions[side].as_ref(), value)
            };
            cells.iter().all(|it| {
                rule.equal(
                    &read(Side::Source, it.source),
                    &read(Side::Target, it.target),
                )
            })
        })
    };
    for file in Side::BOTH
        .into_iter()
        .filter(|side| columns[*side].is_untyped_text())
    {
        if cells
            .iter()
            .all(|it| it[file].is_none() && it[file.other()] == Some(""))
        {
            return Some(format!("?empty=text to the {file}"));
        }
        let mut with_comma = columns.clone();
        with_comma[file]
            .style
            .notation
            .get_or_insert_default()
            .has_decimal_comma = Some(true);
        with_comma[file.other()].loose = true;
        if columns[file.other()].kind.is_number() && all_agree(with_comma) {
            return Some(format!("?decimal=comma to the {file}"));
        }
    }
    let rules = [
        Normalization::Number,
        Normalization::Instant,
        Normalization::Json,
        Normalization::Trim,
    ];
    let rule = rules.into_iter().find(|rule| {
        let mut normalize = Normalize::default();
        let as_text = |side: Side, normalize| {
            let text = Column {
                zone: columns[side].zone,
                ..Column::new("", ColumnType::Untyped, "")
            };
            text.against(&text, normalize)
        };
        columns.iter().all(|column| column.kind.is_textual())
            && normalize.add(*rule).is_ok()
            && studied(Sides::from_fn(|side| as_text(side, normalize)), cells)
                .is_some_and(all_agree)
    })?;
    Some(format!("--normalize {}={rule}", columns.source.name))
}
