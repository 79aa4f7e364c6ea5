//! Which values a column's declared type can hold, in terms that are the same for every engine.

use super::{Column, ColumnType, Members, RetypedColumn, Sides};

/// What another engine's plain `TEXT` or `BLOB` holds.
const USUAL_LENGTH: f64 = 65_535.0;
/// The digits of an exact number that every engine with such numbers offers.
const USUAL_DIGITS: f64 = 1e28;

#[derive(Debug, PartialEq)]
enum Capacity {
    /// `scale` counts the digits after the point.
    Exact {
        low: f64,
        high: f64,
        scale: f64,
    },
    /// Every whole number up to this is kept.
    Float(f64),
    Length(f64),
    Labels(Vec<String>),
    Date,
    Moment(u8),
    Time(u8),
    Unknown,
}

impl Capacity {
    /// The length that its widest value needs as text or bytes.
    fn shortest_spelling(&self, own: ColumnType, held_as: ColumnType) -> f64 {
        match (self, own) {
            (Self::Exact { high, scale, .. }, _) if held_as.is_text() => {
                (high.log10().ceil() + scale).min(USUAL_DIGITS.log10())
            }
            (Self::Float(most), _) => most.log10(),
            (Self::Date | Self::Time(_), _) => 8.0,
            (Self::Moment(_), _) => 14.0,
            (_, ColumnType::Uuid) if held_as.is_text() => 32.0,
            (_, ColumnType::Uuid) => 16.0,
            (_, ColumnType::Json) => USUAL_LENGTH,
            _ => 0.0,
        }
    }
}

impl Column {
    /// The type as the catalog spells it, with its lengths.
    pub(crate) fn declaration(&self) -> &str {
        self.declared.as_deref().unwrap_or(&self.type_name)
    }

    /// The lowest number that it holds, if it holds exact numbers.
    pub(crate) fn lowest(&self) -> Option<f64> {
        match self.capacity() {
            Capacity::Exact { low, .. } => Some(low),
            _ => None,
        }
    }

    /// The highest number that it holds, if it holds exact numbers.
    pub(crate) fn highest(&self) -> Option<f64> {
        match self.capacity() {
            Capacity::Exact { high, .. } => Some(high),
            _ => None,
        }
    }

    /// The length of its longest value, if it holds any text or bytes.
    pub(crate) fn longest(&self) -> Option<f64> {
        match self.capacity() {
            Capacity::Length(length) => Some(length),
            _ => None,
        }
    }

    /// The labels of an enum or set.
    pub(crate) fn labels(&self) -> Option<Vec<String>> {
        let (name, list) = self.declaration().split_once('(')?;
        let is_enum = ["enum", "set"].contains(&&*name.to_lowercase());
        let list = list.rsplit_once(')').filter(|_| is_enum)?.0;
        let list = list.replace("''", "\0");
        let labels = list.split('\'').skip(1).step_by(2);
        Some(labels.map(|label| label.replace('\0', "'")).collect())
    }

    /// The numbers in the type's brackets.
    fn arguments(&self) -> Vec<f64> {
        let parts = self.declaration().split(['(', ',', ')']).skip(1);
        parts.filter_map(|it| it.trim().parse().ok()).collect()
    }

    fn capacity(&self) -> Capacity {
        use ColumnType as Type;
        let (spelt, arguments) = (self.declaration().to_lowercase(), self.arguments());
        let words = Vec::from_iter(spelt.split(|c: char| !c.is_ascii_alphanumeric()));
        let is_unsigned = words.contains(&"unsigned");
        let exact = |low: f64, high, scale| Capacity::Exact {
            low: if is_unsigned { 0.0 } else { low },
            high,
            scale,
        };
        let bits = |bits: f64, is_unsigned| match is_unsigned {
            true => exact(0.0, bits.exp2() - 1.0, 0.0),
            false => exact(-(bits - 1.0).exp2(), (bits - 1.0).exp2() - 1.0, 0.0),
        };
        let width = words.iter().find_map(|word| integer_bits(word, self.loose));
        match (self.kind, width, &arguments[..]) {
            (Type::Text { .. }, ..) if let Some(labels) = self.labels() => Capacity::Labels(labels),
            _ if self.is_bit_string => bits(arguments.first().map_or(f64::INFINITY, |n| *n), true),
            (Type::Boolean, None, _) | (Type::Boolean, _, [1.0]) => bits(1.0, true),
            (Type::Boolean | Type::Integer | Type::Decimal, Some((width, unsigned)), _) => {
                bits(width, unsigned || is_unsigned)
            }
            (Type::Integer, ..) if words[0] == "year" => exact(0.0, 2155.0, 0.0),
            (Type::Decimal, ..) if words[0] == "money" => exact(-9.3e16, 9.3e16, 2.0),
            (Type::Integer | Type::Decimal, _, [digits, scale @ ..]) => {
                let scale = scale.first().map_or(0.0, |scale| *scale);
                let high = 10_f64.powf(digits - scale) - 10_f64.powf(-scale);
                exact(-high, high, scale)
            }
            (Type::Integer, ..) => bits(64.0, false),
            (Type::Decimal, ..) => exact(f64::NEG_INFINITY, f64::INFINITY, f64::INFINITY),
            (Type::Float32, ..) => Capacity::Float(24_f64.exp2()),
            (Type::Float64, ..) => Capacity::Float(53_f64.exp2()),
            (Type::Text { .. } | Type::Binary, _, [length, ..]) => Capacity::Length(*length),
            (Type::Text { .. } | Type::Binary, ..) => Capacity::Length(match words[0] {
                _ if self.loose || self.kind.is_text() && self.collation.is_none() => f64::INFINITY,
                "tinytext" | "tinyblob" => 255.0,
                "text" | "blob" if self.declared.is_some() => USUAL_LENGTH,
                "mediumtext" | "mediumblob" => 16_777_215.0,
                _ => f64::INFINITY,
            }),
            (Type::Date, ..) => Capacity::Date,
            (Type::Timestamp { digits, .. }, ..) => Capacity::Moment(digits.unwrap_or(9)),
            (Type::Time { digits }, ..) => Capacity::Time(digits.unwrap_or(9)),
            _ => Capacity::Unknown,
        }
    }

    /// What the type asks of another engine. Where it states no limit, that engine's usual counterpart will do.
    fn demand(&self) -> Capacity {
        let is_stated = !self.arguments().is_empty();
        match self.capacity() {
            Capacity::Length(f64::INFINITY) => Capacity::Length(USUAL_LENGTH),
            Capacity::Moment(_) if !is_stated => Capacity::Moment(0),
            Capacity::Time(_) if !is_stated => Capacity::Time(0),
            capacity => capacity,
        }
    }

    /// How much of Unicode its character set has. Only MySQL gives each column one.
    fn repertoire(&self) -> Option<(u8, &str)> {
        let (set, _) = self.collation.as_ref()?.split_once('_')?;
        let rank = match set {
            "ascii" => 0,
            "utf8" | "utf8mb3" | "ucs2" => 2,
            "utf8mb4" | "utf16" | "utf16le" | "utf32" | "gb18030" => 3,
            _ => 1,
        };
        Some((rank, set))
    }
}

/// The width of an integer type, and whether its name makes it unsigned.
fn integer_bits(name: &str, counts_bytes: bool) -> Option<(f64, bool)> {
    let signed = name.strip_prefix('u').unwrap_or(name);
    let bits = match signed {
        "tinyint" => 8.0,
        "smallint" => 16.0,
        "mediumint" => 24.0,
        "int" | "integer" => 32.0,
        "bigint" => 64.0,
        "hugeint" => 128.0,
        _ => {
            signed.strip_prefix("int")?.parse::<f64>().ok()? * if counts_bytes { 8.0 } else { 1.0 }
        }
    };
    Some((bits, signed != name))
}

impl Sides<Column> {
    /// Whether the source's type takes values that the target's cannot keep. A counter, or a reference to
    /// one, `is_counted`: it is never negative, and never leaves the signed 64-bit integers.
    pub(crate) fn narrows(&self, same_engine: bool, is_counted: bool) -> bool {
        use Capacity::{Date, Exact, Float, Labels, Length, Moment, Time, Unknown};
        let Self { source, target } = self;
        if let (Some(Members::List(a)), Some(Members::List(b))) =
            (source.members.as_deref(), target.members.as_deref())
        {
            return Self::new(a.clone(), b.clone()).narrows(same_engine, false);
        }
        let mut needed = match same_engine {
            true => source.capacity(),
            false => source.demand(),
        };
        if let (Exact { low, high, .. }, true) = (&mut needed, is_counted) {
            (*low, *high) = (0.0, high.min(i64::MAX as f64));
        }
        // SQLite limits nothing, but turns a number into a float wherever it takes the column for a numeric one.
        if target.loose {
            let Exact { high, scale, .. } = needed else {
                return false;
            };
            let is_rounded = scale > 0.0 || target.kind.is_float() || high > 64_f64.exp2();
            let is_numeric = target.kind.is_number() && !source.loose;
            return is_numeric && is_rounded && high * 10_f64.powf(scale) > 1e15;
        }
        match (needed, target.capacity()) {
            (
                Exact {
                    scale: f64::INFINITY,
                    ..
                },
                Exact { high, scale, .. },
            ) if !same_engine => scale <= 0.0 || high * 10_f64.powf(scale) < USUAL_DIGITS,
            (
                Exact { low, high, scale },
                Exact {
                    low: least,
                    high: most,
                    scale: kept,
                },
            ) => low < least || high > most || scale > kept,
            (
                Exact {
                    scale: 0.0, high, ..
                },
                Float(most),
            ) => high > most,
            (Exact { .. }, Float(_)) => !source.loose || target.kind == ColumnType::Float32,
            (Float(needed), Float(most)) => needed > most,
            (Float(_), Exact { scale, .. }) => scale.is_finite(),
            (Length(needed), Length(most)) => needed > most || self.loses_characters(),
            (Labels(needed), Labels(kept)) => {
                needed.iter().any(|it| !kept.contains(it))
                    || source.type_name == "set" && target.type_name == "enum"
            }
            (Labels(needed), Length(most)) => {
                needed.iter().any(|it| it.chars().count() as f64 > most)
            }
            // Engines without UUIDs or JSON keep them as text or bytes, and SQLite does that with times too.
            (Length(_), Unknown) => same_engine && source.kind != target.kind,
            (Length(_), Labels(_)) => true,
            (Length(_), _) => !source.loose,
            (needed, Length(most)) => needed.shortest_spelling(source.kind, target.kind) > most,
            (Date | Moment(_), Exact { high, .. }) => high < f64::from(i32::MAX),
            // MySQL's `TIMESTAMP` ends in 2038, and its `DATETIME` does not.
            (Moment(_), Moment(_))
                if same_engine
                    && source.type_name == "datetime"
                    && target.type_name == "timestamp" =>
            {
                true
            }
            (Moment(needed), Moment(kept)) | (Time(needed), Time(kept)) => needed > kept,
            (Moment(_), Date | Time(_)) => true,
            _ => false,
        }
    }

    fn loses_characters(&self) -> bool {
        let Some((kept, set)) = self.target.repertoire() else {
            return false;
        };
        match self.source.repertoire() {
            Some((needed, own)) => needed > kept || (needed, kept) == (1, 1) && own != set,
            None => kept < 2,
        }
    }

    /// Set if the types differ by more than two engines' names for one thing.
    pub(crate) fn retyped(&self, same_engine: bool) -> Option<RetypedColumn> {
        let Self { source, target } = self;
        let family = |it: &Column| (it.kind.is_number(), it.kind.is_temporal());
        let is_typed = |it: &Column| it.kind != ColumnType::Untyped && it.expression.is_none();
        let differs = match same_engine {
            true => source.declaration() != target.declaration(),
            false => {
                self.narrows(false, false)
                    || family(source) != family(target) && !source.loose && !target.loose
            }
        };
        (differs && self.iter().all(is_typed)).then(|| RetypedColumn {
            name: source.name.clone(),
            source: source.declaration().to_owned(),
            target: target.declaration().to_owned(),
        })
    }
}
