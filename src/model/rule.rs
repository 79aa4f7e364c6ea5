//! Equality. This is the only place that says whether two cells agree.

use chrono_tz::Tz;

use super::float_list::same_floats;
use super::number::float_equals;
use super::{
    Amount, Column, ColumnType, Conversion, Error, Result, Side, Sides, Timestamp, Tolerance, Value,
};

/// How one pair of columns is compared.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// The type in which the two columns meet.
    pub common: ColumnType,
    /// What each side's values go through before [`Rule::equal`] sees them.
    pub conversions: Sides<Option<Conversion>>,
    /// The side that declares fewer digits of a second, and how many.
    pub coarser: Option<(Side, u8)>,
    /// The zone of a side that stores clock readings, against one that stores instants.
    wall_clock: Option<Tz>,
    tolerance: Option<Tolerance>,
    /// The zones of two columns of text, of which one has no declared type, as in a CSV file.
    untyped_text: Option<Sides<Tz>>,
    /// The types of the elements, where either side is a list of floats.
    float_elements: Option<Sides<Option<ColumnType>>>,
}

impl Rule {
    /// The rule for a pair of values; `None` if the types cannot be compared.
    pub(crate) fn for_values(columns: &Sides<Column>, same_engine: bool) -> Option<Self> {
        let common = common_type(columns, same_engine)?;
        let digits = Sides::from_fn(|side| columns[side].kind.second_digits()).both();
        let coarser = digits.and_then(|digits| {
            let side = Side::BOTH
                .into_iter()
                .find(|side| digits[*side] < digits[side.other()])?;
            Some((side, digits[side]))
        });
        let wall_clock = match (columns.source.local_zone(), columns.target.local_zone()) {
            (Some(source), Some(target)) if source == target => None,
            (source, target) => source
                .into_iter()
                .chain(target)
                .find(|zone| *zone != Tz::UTC),
        };
        let is_untyped = |column: &Column| column.kind == ColumnType::Untyped && !column.loose;
        let is_text = common.is_text() || common == ColumnType::Untyped;
        let elements = Sides::from_fn(|side| columns[side].float_elements);
        Some(Self {
            float_elements: elements.iter().any(Option::is_some).then_some(elements),
            untyped_text: (is_text && columns.iter().any(is_untyped))
                .then(|| Sides::from_fn(|side| columns[side].zone)),
            coarser,
            wall_clock,
            ..Self::exact(columns, common, false)
        })
    }

    /// The rule for a part of the key, which pairs by identity after conversion.
    pub(crate) fn for_key(columns: &Sides<Column>, same_engine: bool) -> Option<Self> {
        let common = common_type(columns, same_engine)?;
        Some(Self::exact(columns, common, true))
    }

    /// Reads both columns as `common`, with no allowance of any kind.
    pub(crate) fn exact(columns: &Sides<Column>, common: ColumnType, key: bool) -> Self {
        let needs_zones = common == ColumnType::Untyped
            && columns.source.zone != columns.target.zone
            && columns.iter().any(|column| !column.loose);
        let conversions = Sides::from_fn(|side| match needs_zones {
            true => Some(Conversion::of_timestamps(columns[side].zone)),
            false => Conversion::new(&columns[side], common, key),
        });
        Self {
            common,
            conversions,
            coarser: None,
            wall_clock: None,
            tolerance: None,
            untyped_text: None,
            float_elements: None,
        }
    }

    pub(crate) fn set_tolerance(&mut self, tolerance: &Tolerance) -> Result<()> {
        // Nothing is guessed about such text, but a tolerance says what it holds.
        if let Some(zones) = self.untyped_text.take() {
            let numbers = tolerance.fits(ColumnType::Decimal);
            self.common = if numbers {
                ColumnType::Decimal
            } else {
                ColumnType::INSTANT
            };
            self.conversions = zones.map(|zone| Some(Conversion::of_text(self.common, zone)));
        }
        if !tolerance.fits(self.common) {
            return Err(Error::invalid(format!(
                "the tolerance {tolerance} does not fit its type; numbers take 0.01 or 0.1%, and times take 2s"
            )));
        }
        if tolerance.demands_exact_time() {
            self.coarser = None;
        }
        self.tolerance = Some(tolerance.clone());
        Ok(())
    }

    /// Whether cells of one type agree only if they are identical.
    pub(crate) fn is_identity(&self) -> bool {
        self.tolerance.is_none()
            && self.coarser.is_none()
            && self.wall_clock.is_none()
            && self.float_elements.is_none()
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
            (Value::Json(a), Value::Json(b)) => {
                (self.float_elements).is_some_and(|types| same_floats(Sides::new(a, b), types))
            }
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

fn common_type(columns: &Sides<Column>, same_engine: bool) -> Option<ColumnType> {
    use ColumnType::{
        Binary, Boolean, Date, Decimal, Float64, Integer, Other, Text, Time, Timestamp, Untyped,
        Uuid,
    };
    Some(match (columns.source.kind, columns.target.kind) {
        (Other, Other) if same_engine && columns.source.type_name == columns.target.type_name => {
            Other
        }
        (Other, _) | (_, Other) => return None,
        (Text { .. }, Text { .. } | Untyped) | (Untyped, Text { .. }) => ColumnType::TEXT,
        (typed, Text { .. } | Untyped) | (Text { .. } | Untyped, typed) => typed,
        (a, b) if a == b => a,
        (Boolean, Integer) | (Integer, Boolean) => Boolean,
        (a, b) if a.is_float() && b.is_float() => Float64,
        (a, b) if a.is_number() && b.is_number() => Decimal,
        (Date | Timestamp { .. }, Date | Timestamp { .. }) => ColumnType::INSTANT,
        (Time { .. }, Time { .. }) => Time { digits: None },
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
            let conversion = Rule::for_key(&columns, false).unwrap().conversions.source;
            assert_eq!(conversion.unwrap().apply(bytes.clone()), *read);
        }
    }

    #[test]
    fn unrelated_types_have_no_rule() {
        for (a, b) in [
            (ColumnType::Integer, NAIVE),
            (ColumnType::Other, ColumnType::TEXT),
            (ColumnType::Other, ColumnType::Other),
        ] {
            assert!(Rule::for_values(&Sides::new(column(a), column(b)), false).is_none());
        }
    }
}
