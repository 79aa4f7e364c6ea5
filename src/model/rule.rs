//! Equality. This is the only place that says whether two cells agree.

use std::sync::Arc;

use chrono_tz::Tz;

use super::nested::Nested;
use super::number::float_equals;
use super::{
    Amount, Column, ColumnType, Conversion, Error, Family, Interval, Normalization, Result, Side,
    Sides, Timestamp, Tolerance, Value,
};

/// How one pair of columns is compared.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    /// The type in which the two columns meet.
    pub common: ColumnType,
    /// What each side's values go through before [`Rule::equal`] sees them.
    pub conversions: Sides<Option<Conversion>>,
    /// The side that declares fewer digits of a second, and how many.
    pub coarser: Option<(Side, u8)>,
    /// The zone of a side that stores clock readings, against one that stores instants.
    wall_clock: Option<Tz>,
    /// An interval against a number, which has no months.
    counts_months: bool,
    tolerance: Option<Tolerance>,
    /// For two columns of text, of which one has no declared type, as in a CSV file.
    untyped_text: Option<Sides<Conversion>>,
    /// Set where two types of a family meet, or one and its text.
    pub(super) family: Option<Family>,
    pub(super) nested: Option<Arc<Nested>>,
}

impl Rule {
    /// `None` if the types cannot be compared. A part of the key pairs by identity after conversion.
    pub(crate) fn new(columns: &Sides<Column>, same_engine: bool, key: bool) -> Option<Self> {
        let is_one_type = same_engine && columns.source.type_name == columns.target.type_name;
        let common = common_type(columns, is_one_type)?;
        let mut rule = Self::exact(columns, common, key);
        let with_srid = columns.iter().all(|column| column.style.has_srid);
        rule.family = match columns
            .iter()
            .find_map(Column::family)
            .filter(|_| !is_one_type)
        {
            Some(Family::Geometry { .. }) => Some(Family::Geometry { with_srid }),
            family => family,
        };
        rule.nested = Nested::new(columns, same_engine, key).map(Arc::new);
        for side in Side::BOTH {
            let column = &columns[side];
            let has_literals = column.kind.is_textual()
                || column.holds_json() && !is_one_type && !column.is_document();
            let literals = column.members.clone().filter(|_| has_literals);
            if rule.family.is_some() || rule.nested.is_some() || literals.is_some() {
                let conversion = rule.conversions[side]
                    .get_or_insert_with(|| Conversion::of(column, common, key));
                conversion.nested = rule.nested.clone().map(|nested| (nested, side));
                (conversion.family, conversion.literals) = (rule.family, literals);
            }
        }
        Some(if key {
            rule
        } else {
            rule.with_allowances(columns)
        })
    }

    /// The rule for a pair of values.
    pub(crate) fn for_values(columns: &Sides<Column>, same_engine: bool) -> Option<Self> {
        Self::new(columns, same_engine, false)
    }

    fn with_allowances(self, columns: &Sides<Column>) -> Self {
        let digits = Sides::from_fn(|side| match (&columns[side], columns[side].style.unit) {
            // Other numbers may have a fraction.
            (column, Some(unit)) if column.kind == ColumnType::Integer || column.loose => {
                unit.digits()
            }
            (column, _) if column.family() == Some(Family::Interval) => Some(6),
            (column, _) => column.kind.second_digits(),
        });
        let coarser = digits
            .both()
            .filter(|_| self.is_temporal())
            .and_then(|digits| {
                let side = Side::BOTH
                    .into_iter()
                    .find(|side| digits[*side] < digits[side.other()])?;
                Some((side, digits[side]))
            });
        let zone = |column: &Column| column.local_zone().filter(|_| !column.kind.is_number());
        let wall_clock = match (zone(&columns.source), zone(&columns.target)) {
            (Some(source), Some(target)) if source == target => None,
            (source, target) => source
                .into_iter()
                .chain(target)
                .find(|zone| *zone != Tz::UTC),
        };
        let is_untyped = self.common.is_textual() && columns.iter().any(Column::is_untyped_text);
        let texts = || Sides::from_fn(|side| Conversion::of(&columns[side], self.common, false));
        Self {
            counts_months: self.family == Some(Family::Interval)
                && columns.iter().any(|it| it.kind.is_number()),
            untyped_text: is_untyped.then(texts),
            coarser,
            wall_clock,
            ..self
        }
    }

    /// Reads both columns as `common`, with no allowance of any kind.
    pub(crate) fn exact(columns: &Sides<Column>, common: ColumnType, key: bool) -> Self {
        let needs_zones = common == ColumnType::Untyped
            && columns.source.zone != columns.target.zone
            && columns.iter().any(|column| !column.loose);
        let conversions = Sides::from_fn(|side| match needs_zones {
            true => {
                let mut conversion = Conversion::of(&columns[side], ColumnType::INSTANT, false);
                conversion.only_timestamps = true;
                Some(conversion)
            }
            false => Conversion::new(&columns[side], common, key),
        });
        Self {
            common,
            conversions,
            coarser: None,
            wall_clock: None,
            counts_months: false,
            tolerance: None,
            untyped_text: None,
            family: None,
            nested: None,
        }
    }

    /// The members that have rules of their own, at any depth.
    pub(crate) fn of_members(&self) -> Vec<(&Sides<Column>, &Self)> {
        let members = self.nested.iter().flat_map(|nested| nested.members());
        Vec::from_iter(
            members.flat_map(|it| [vec![(&it.columns, &it.rule)], it.rule.of_members()].concat()),
        )
    }

    /// Whether its values are times or lengths of time, for which a number may stand.
    pub(crate) fn is_temporal(&self) -> bool {
        self.common.is_temporal() || self.family == Some(Family::Interval)
    }

    /// Whether the same text on both sides is the same value, which a server's checksum takes for granted.
    pub(crate) fn reads_alike(&self, columns: &Sides<Column>) -> bool {
        let Sides { source, target } = columns;
        let is_point = |column: &Column| {
            let has_comma = column
                .style
                .notation
                .as_ref()
                .is_some_and(|it| it.has_decimal_comma == Some(true));
            !has_comma || column.is_untyped_text()
        };
        let are_all = |test: fn(ColumnType) -> bool| {
            columns.iter().all(|it| test(it.kind)) && self.is_temporal()
        };
        columns.iter().all(is_point)
            && (self.common != ColumnType::Binary
                || !columns.iter().any(|it| it.style.has_literals))
            && (!are_all(ColumnType::is_number) || source.style.unit == target.style.unit)
            && (!are_all(ColumnType::is_text) || source.zone == target.zone)
            && self
                .nested
                .as_ref()
                .is_none_or(|nested| nested.reads_alike())
    }

    /// Whether the two types alone say how it reads the usual spelling of a value.
    #[cfg(all(feature = "lake", feature = "warehouses"))]
    pub(crate) fn follows_types(&self) -> bool {
        let is_plain = |Conversion { style, .. }: &Conversion| {
            let has_comma = style
                .notation
                .as_ref()
                .is_some_and(|it| it.has_decimal_comma == Some(true));
            style.normalize == super::Normalize::default() && style.unit.is_none() && !has_comma
        };
        self.conversions.iter().flatten().all(is_plain) && self.family.is_none()
    }

    /// Whether a user's rule has anything to work on.
    pub(crate) fn takes(&self, rule: Normalization, columns: &Sides<Column>) -> bool {
        let is_document = self.common == ColumnType::Json;
        let has_members = columns.iter().any(|column| column.members.is_some());
        match rule {
            Normalization::Trim | Normalization::Lower | Normalization::EmptyAsNull => {
                is_document
                    || matches!(self.common, ColumnType::Other | ColumnType::Binary)
                    || columns.iter().any(|column| column.kind.is_textual())
            }
            Normalization::Unordered | Normalization::Json => is_document,
            _ if has_members => true,
            Normalization::Number => self.common.is_number(),
            Normalization::Base64 => matches!(self.common, ColumnType::Binary | ColumnType::Uuid),
            _ => self.is_temporal(),
        }
    }

    pub(crate) fn set_tolerance(&mut self, tolerance: &Tolerance) -> Result<()> {
        // Nothing is guessed about such text, but a tolerance says what it holds.
        if let Some(texts) = self.untyped_text.take() {
            let numbers = tolerance.fits(ColumnType::Decimal);
            self.common = if numbers {
                ColumnType::Decimal
            } else {
                ColumnType::INSTANT
            };
            self.conversions = texts.map(|mut conversion| {
                (conversion.into, conversion.style.notation) = (self.common, None);
                Some(conversion)
            });
        }
        if !tolerance.fits(self.common) {
            return Err(Error::invalid(format!(
                "the tolerance {tolerance} does not fit its type; numbers take 0.01 or 0.1%, and times take 2s"
            )));
        }
        if tolerance.demands_exact_time() {
            self.demand_exact_time();
        }
        self.tolerance = Some(tolerance.clone());
        Ok(())
    }

    /// Takes back the allowance for a coarser clock.
    pub(crate) fn demand_exact_time(&mut self) {
        self.coarser = None;
    }

    /// Whether cells of one type agree only if they are identical.
    pub(crate) fn is_identity(&self) -> bool {
        self.tolerance.is_none()
            && self.coarser.is_none()
            && self.wall_clock.is_none()
            && !self.counts_months
            && self.nested.is_none()
    }

    /// How far apart two cells may be.
    pub(crate) fn tolerance(&self) -> Option<&Amount> {
        self.tolerance.as_ref().map(|tolerance| &tolerance.0)
    }

    /// Whether the two cells agree.
    #[inline]
    pub(crate) fn equal(&self, source: &Value, target: &Value) -> bool {
        source == target || self.allows(source, target)
    }

    /// Whether two times differ by no more than the columns' precision explains, whatever the tolerance.
    pub(crate) fn is_same_moment(&self, source: Timestamp, target: Timestamp) -> bool {
        let strict = Self {
            tolerance: None,
            ..self.clone()
        };
        strict.equal(&Value::Instant(source), &Value::Instant(target))
    }

    fn allows(&self, source: &Value, target: &Value) -> bool {
        let same = match (source, target) {
            (Value::Instant(a), Value::Instant(b)) => {
                self.same_time(a.as_nanos(), b.as_nanos())
                    // A clock reading cannot tell the two passes through autumn's repeated hour apart.
                    || self.wall_clock.is_some_and(|zone| {
                        self.same_time(a.shown_in(zone).as_nanos(), b.shown_in(zone).as_nanos())
                    })
            }
            (Value::Time(a), Value::Time(b)) => {
                a.signum() * b.signum() >= 0 && self.same_time(a.abs().into(), b.abs().into())
            }
            (Value::Text(a), Value::Text(b)) if self.family == Some(Family::Interval) => {
                let nanos = match self.counts_months {
                    true => Interval::counted(a).zip(Interval::counted(b)),
                    false => source.nanos().zip(target.nanos()),
                };
                nanos.is_some_and(|(a, b)| self.same_time(a, b) || self.same_time(-a, -b))
            }
            (Value::Json(a), Value::Json(b)) => self
                .nested
                .as_ref()
                .is_some_and(|nested| nested.allows(a, b)),
            _ => float_equals(source, target),
        };
        same || self
            .tolerance
            .as_ref()
            .is_some_and(|tolerance| tolerance.allows(source, target))
    }

    /// Whether the coarser side's nanoseconds are the finer side's, cut or rounded.
    fn same_time(&self, source: i128, target: i128) -> bool {
        let Some((side, digits)) = self.coarser else {
            return source == target;
        };
        let nanos = Sides::new(source, target);
        let unit = 10_i128.pow(9 - u32::from(digits.min(9)));
        let cut = |nanos: i128| nanos - nanos.rem_euclid(unit);
        let (coarse, fine) = (nanos[side], nanos[side.other()]);
        coarse == cut(fine) || coarse == cut(fine + unit / 2)
    }
}

fn common_type(columns: &Sides<Column>, is_one_type: bool) -> Option<ColumnType> {
    use ColumnType::{
        Binary, Boolean, Date, Decimal, Float64, Integer, Other, Text, Time, Timestamp, Untyped,
        Uuid,
    };
    let families = Sides::from_fn(|side| columns[side].family());
    let joins = |kind: ColumnType| match families.source.or(families.target) {
        _ if kind.is_textual() => true,
        Some(Family::Interval) => kind.is_quantity() || matches!(kind, Time { .. }),
        Some(Family::Geometry { .. }) => kind == Binary,
        _ => false,
    };
    let named = columns.source.style.normalize.kind().filter(|named| {
        let may_hold =
            |kind: ColumnType| kind.is_textual() || named.is_temporal() && kind.is_quantity();
        columns.iter().all(|column| may_hold(column.kind))
    });
    Some(match (columns.source.kind, columns.target.kind) {
        _ if let Some(named) = named => named,
        (Other, Other)
            if is_one_type || families.source.is_some() && families.source == families.target =>
        {
            Other
        }
        (Other, kind) | (kind, Other) => joins(kind).then_some(Other)?,
        (Text { .. }, Text { .. } | Untyped) | (Untyped, Text { .. }) => ColumnType::TEXT,
        (typed, Text { .. } | Untyped) | (Text { .. } | Untyped, typed) => typed,
        (a, b) if a == b => a,
        (Boolean, Integer) | (Integer, Boolean) => Boolean,
        (a, b) if a.is_float() && b.is_float() => Float64,
        (a, b) if a.is_number() && b.is_number() => Decimal,
        (Date | Timestamp { .. }, Date | Timestamp { .. }) => ColumnType::INSTANT,
        (Time { .. }, Time { .. }) => Time { digits: None },
        (time, count) | (count, time) if time.is_temporal() && count.is_quantity() => time,
        (Uuid, Binary) | (Binary, Uuid) => Uuid,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAIVE: ColumnType = ColumnType::Timestamp {
        digits: Some(6),
        zoned: false,
    };

    fn column(kind: ColumnType) -> Column {
        Column {
            loose: true,
            ..Column::new("c", kind, "t")
        }
    }

    fn agree(rule: &Rule, source: &str, target: &str) -> bool {
        let read = |side, text: &str| {
            rule.conversions[side]
                .as_ref()
                .unwrap()
                .apply(Value::Text(text.into()))
        };
        rule.equal(&read(Side::Source, source), &read(Side::Target, target))
    }

    fn rule(source: ColumnType, target: ColumnType) -> Rule {
        Rule::for_values(&Sides::new(column(source), column(target)), false).unwrap()
    }

    #[test]
    fn a_coarser_clock_may_cut_or_round_unless_exactness_is_demanded() {
        let mut rule = rule(
            NAIVE,
            ColumnType::Timestamp {
                digits: Some(0),
                zoned: false,
            },
        );
        assert!(agree(&rule, "1960-01-01 00:00:01.6", "1960-01-01 00:00:01"));
        assert!(agree(&rule, "2024-01-01 00:00:01.6", "2024-01-01 00:00:02"));
        assert!(!agree(
            &rule,
            "2024-01-01 00:00:01.4",
            "2024-01-01 00:00:02"
        ));
        rule.set_tolerance(&"0s".parse().unwrap()).unwrap();
        assert!(!agree(
            &rule,
            "2024-01-01 00:00:01.6",
            "2024-01-01 00:00:02"
        ));
    }

    #[test]
    fn a_clock_reading_matches_both_passes_of_the_repeated_hour() {
        let local = Column {
            zone: Tz::Europe__Amsterdam,
            ..column(NAIVE)
        };
        let rule =
            Rule::for_values(&Sides::new(column(ColumnType::INSTANT), local), false).unwrap();
        assert!(agree(&rule, "2024-10-27 00:30Z", "2024-10-27 02:30"));
        assert!(agree(&rule, "2024-10-27 01:30Z", "2024-10-27 02:30"));
        assert!(!agree(&rule, "2024-10-27 02:30Z", "2024-10-27 02:30"));
    }

    #[test]
    fn exactly_at_a_tolerance_is_within_it() {
        let mut rule = rule(ColumnType::Decimal, ColumnType::Decimal);
        rule.set_tolerance(&"0.1 %".parse().unwrap()).unwrap();
        assert!(agree(&rule, "-1000", "-1001"));
        assert!(!agree(&rule, "1000", "1001.0001"));
        assert!(!rule.equal(&Value::Null, &Value::Int(0)));
        assert!(rule.set_tolerance(&"2s".parse().unwrap()).is_err());
    }

    #[test]
    fn text_equals_a_float_only_if_the_float_prints_as_it() {
        let rule = rule(ColumnType::TEXT, ColumnType::Float64);
        assert!(agree(&rule, "0.10000000000000001", "0.1"));
        assert!(!agree(&rule, "9007199254740993", "9007199254740992"));
    }

    #[test]
    fn only_a_column_that_can_hold_bytes_gives_a_uuid_by_them() {
        let (bytes, uuid) = (Value::Bytes(vec![0xff; 16]), Value::Uuid([0xff; 16]));
        for (kind, read) in [(ColumnType::Binary, &uuid), (ColumnType::TEXT, &bytes)] {
            let columns = Sides::new(kind, ColumnType::Uuid).map(|it| Column::new("c", it, "t"));
            let conversion = Rule::new(&columns, false, true).unwrap().conversions.source;
            assert_eq!(conversion.unwrap().apply(bytes.clone()), *read);
        }
    }

    #[test]
    fn unrelated_types_have_no_rule() {
        for (a, b) in [
            (ColumnType::Boolean, NAIVE),
            (ColumnType::Other, ColumnType::Integer),
            (ColumnType::Other, ColumnType::Other),
        ] {
            assert!(Rule::for_values(&Sides::new(column(a), column(b)), false).is_none());
        }
    }
}
