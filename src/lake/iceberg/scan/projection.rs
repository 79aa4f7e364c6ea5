//! From the columns that a file has to those that the table has now. They are matched by id, at every
//! depth, since a name may have been changed, or dropped and used again.

use std::sync::Arc;

use arrow::array::{
    self, Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array, new_null_array,
};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use iceberg::spec::{MappedField, NestedFieldRef, PrimitiveLiteral, PrimitiveType, Type};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::arrow::Meaning;
use crate::lake::conform;
use crate::lake::dataset::unreadable;
use crate::model::Result;

/// The name mapping for the members of one struct, if the table has one.
type Mapping<'a> = Option<Vec<&'a MappedField>>;
/// The value that a column has throughout a file's partition, as an array of one.
type Constants<'a> = &'a dyn Fn(&NestedFieldRef) -> Result<Option<ArrayRef>>;

/// Where the values of a column, or of a member of one, come from.
pub(super) enum Origin {
    Stored(usize, Shape),
    /// An array of one value.
    Constant(ArrayRef),
}

pub(super) enum Shape {
    Plain,
    Struct(Vec<Origin>),
    List(Box<Shape>),
    Map(Box<[Shape; 2]>),
}

pub(super) fn schema(columns: &[NestedFieldRef]) -> Result<SchemaRef> {
    let fields = columns.iter().map(|column| field(column, true));
    Ok(Arc::new(Schema::new(fields.collect::<Result<Fields>>()?)))
}

/// Text is held as Parquet files are decoded: as views, except inside another value.
fn field(column: &NestedFieldRef, is_column: bool) -> Result<Field> {
    use PrimitiveType as Iceberg;
    let member = |member| field(member, false);
    let timestamp = |unit, zoned: bool| DataType::Timestamp(unit, zoned.then(|| "UTC".into()));
    let unsupported = || {
        let (name, kind) = (&column.name, &column.field_type);
        unreadable(format!(
            "column {name} has the type {kind}, which cannot be read"
        ))
    };
    let kind = match &*column.field_type {
        Type::Primitive(primitive) => match *primitive {
            Iceberg::Boolean => DataType::Boolean,
            Iceberg::Int => DataType::Int32,
            Iceberg::Long => DataType::Int64,
            Iceberg::Float => DataType::Float32,
            Iceberg::Double => DataType::Float64,
            Iceberg::Decimal { precision, scale } if precision <= 38 && scale <= 38 => {
                DataType::Decimal128(precision as u8, scale as i8)
            }
            Iceberg::Decimal { .. } => return Err(unsupported()),
            Iceberg::Date => DataType::Date32,
            Iceberg::Time => DataType::Time64(TimeUnit::Microsecond),
            Iceberg::Timestamp => timestamp(TimeUnit::Microsecond, false),
            Iceberg::Timestamptz => timestamp(TimeUnit::Microsecond, true),
            Iceberg::TimestampNs => timestamp(TimeUnit::Nanosecond, false),
            Iceberg::TimestamptzNs => timestamp(TimeUnit::Nanosecond, true),
            Iceberg::String if is_column => DataType::Utf8View,
            Iceberg::String => DataType::Utf8,
            Iceberg::Binary if is_column => DataType::BinaryView,
            Iceberg::Binary => DataType::Binary,
            Iceberg::Fixed(length) => {
                DataType::FixedSizeBinary(length.try_into().map_err(|_| unsupported())?)
            }
            Iceberg::Uuid => {
                let bytes = Field::new(&column.name, DataType::FixedSizeBinary(16), true);
                return Ok(Meaning::Uuid.mark(bytes));
            }
        },
        Type::Struct(members) => {
            DataType::Struct(members.fields().iter().map(member).collect::<Result<_>>()?)
        }
        Type::List(list) => DataType::List(member(&list.element_field)?.into()),
        Type::Map(map) => {
            let key = member(&map.key_field)?.with_nullable(false);
            let entry = DataType::Struct(vec![key, member(&map.value_field)?].into());
            DataType::Map(Field::new("entries", entry, false).into(), false)
        }
        Type::Variant(_) => return Err(unsupported()),
    };
    Ok(Field::new(&column.name, kind, true))
}

/// Finds each wanted column among the stored ones, else in the partition, else takes its default.
pub(super) fn origins(
    wanted: &[NestedFieldRef],
    stored: &Fields,
    mapping: Mapping,
    constants: Constants,
) -> Result<Vec<Origin>> {
    let own_id = |field: &Field| {
        let id = field.metadata().get(PARQUET_FIELD_ID_META_KEY)?;
        id.parse().ok()
    };
    let has_ids = stored.iter().any(|field| own_id(field).is_some());
    if !has_ids && mapping.is_none() && !wanted.is_empty() {
        return Err(unreadable(
            "the file has no field ids, and the table has no schema.name-mapping.default",
        ));
    }
    let id = |field: &Field| -> Option<i32> {
        if has_ids {
            return own_id(field);
        }
        let mut known = mapping.iter().flatten();
        let known = known.find(|known| known.names().contains(field.name()));
        known?.field_id()
    };
    let ids = Vec::from_iter(stored.iter().map(|field| id(field)));
    let origin = |column: &NestedFieldRef| {
        if let Some(at) = ids.iter().position(|id| *id == Some(column.id)) {
            let shape = shape(column, stored[at].data_type(), &mapping, constants)?;
            return Ok(Origin::Stored(at, shape));
        }
        let value = match (constants(column)?, &column.initial_default) {
            (Some(value), _) => value,
            (None, None) => constant(None, column)?,
            (None, Some(default)) => match default.as_primitive_literal() {
                Some(default) => constant(Some(&default), column)?,
                None => return Err(unreadable("a nested default value cannot be read")),
            },
        };
        Ok(Origin::Constant(value))
    };
    wanted.iter().map(origin).collect()
}

/// `siblings` is the mapping among which `column` has its own.
fn shape(
    column: &NestedFieldRef,
    stored: &DataType,
    siblings: &Mapping,
    constants: Constants,
) -> Result<Shape> {
    let mut own = siblings.iter().flatten();
    let own = own.find(|known| known.field_id() == Some(column.id));
    let mapping = own.map(|own| Vec::from_iter(own.fields().iter().map(Arc::as_ref)));
    let below = |member, stored: &Field| shape(member, stored.data_type(), &mapping, constants);
    Ok(match (&*column.field_type, stored) {
        (Type::Primitive(_), stored) if !stored.is_nested() => Shape::Plain,
        (Type::Struct(wanted), DataType::Struct(members)) => Shape::Struct(origins(
            wanted.fields(),
            members,
            mapping.clone(),
            constants,
        )?),
        (Type::List(list), DataType::List(item)) => {
            Shape::List(Box::new(below(&list.element_field, item)?))
        }
        (Type::Map(map), DataType::Map(entry, _))
            if let DataType::Struct(halves) = entry.data_type()
                && let [key, value] = &halves[..] =>
        {
            let halves = [below(&map.key_field, key)?, below(&map.value_field, value)?];
            Shape::Map(Box::new(halves))
        }
        (wanted, _) => {
            return Err(unreadable(format!(
                "column {} is stored as {stored}, and the table says {wanted}",
                column.name
            )));
        }
    })
}

/// One value of a column, as an array.
pub(super) fn constant(
    value: Option<&PrimitiveLiteral>,
    column: &NestedFieldRef,
) -> Result<ArrayRef> {
    let field = field(column, false)?;
    let plain: ArrayRef = match value {
        None => return Ok(new_null_array(field.data_type(), 1)),
        Some(PrimitiveLiteral::Boolean(it)) => Arc::new(array::BooleanArray::from(vec![*it])),
        Some(PrimitiveLiteral::Int(it)) => Arc::new(array::Int64Array::from(vec![i64::from(*it)])),
        Some(PrimitiveLiteral::Long(it)) => Arc::new(array::Int64Array::from(vec![*it])),
        Some(PrimitiveLiteral::Float(it)) => Arc::new(array::Float32Array::from(vec![it.0])),
        Some(PrimitiveLiteral::Double(it)) => Arc::new(array::Float64Array::from(vec![it.0])),
        Some(PrimitiveLiteral::String(it)) => Arc::new(array::StringArray::from(vec![&**it])),
        Some(PrimitiveLiteral::Binary(it)) => Arc::new(array::BinaryArray::from(vec![&**it])),
        Some(PrimitiveLiteral::UInt128(it)) => {
            Arc::new(array::BinaryArray::from(vec![&it.to_be_bytes()[..]]))
        }
        Some(PrimitiveLiteral::Int128(it)) if let DataType::Decimal128(..) = field.data_type() => {
            let unscaled = array::Decimal128Array::from(vec![*it]);
            Arc::new(unscaled.with_data_type(field.data_type().clone()))
        }
        Some(_) => return Err(unreadable(format!("{} has no valid value", column.name))),
    };
    cast(&plain, field.data_type()).map_err(unreadable)
}

impl Origin {
    pub(super) fn position(&self) -> Option<usize> {
        match self {
            Self::Stored(at, _) => Some(*at),
            Self::Constant(_) => None,
        }
    }

    /// `stored` is the array at [`Origin::position`].
    pub(super) fn values(
        &self,
        stored: Option<&ArrayRef>,
        into: &DataType,
        rows: usize,
    ) -> Result<ArrayRef> {
        match (self, stored) {
            (Self::Stored(_, shape), Some(stored)) => shape.apply(stored, into),
            (Self::Stored(..), None) => Err(unreadable("a column was not decoded")),
            (Self::Constant(value), _) => {
                let first = UInt32Array::from(vec![0; rows]);
                take(&conform(value, into)?, &first, None).map_err(unreadable)
            }
        }
    }
}

impl Shape {
    fn apply(&self, stored: &ArrayRef, into: &DataType) -> Result<ArrayRef> {
        let nulls = stored.nulls().cloned();
        let rebuilt: Result<ArrayRef, _> = match (self, into) {
            (Self::Struct(origins), DataType::Struct(fields)) => {
                let members = origins.iter().zip(fields).map(|(origin, field)| {
                    let member = origin.position().map(|at| stored.as_struct().column(at));
                    origin.values(member, field.data_type(), stored.len())
                });
                let members = members.collect::<Result<_>>()?;
                StructArray::try_new_with_length(fields.clone(), members, nulls, stored.len())
                    .map(|array| Arc::new(array) as _)
            }
            (Self::List(shape), DataType::List(item)) => {
                let list = stored.as_list::<i32>();
                let items = shape.apply(list.values(), item.data_type())?;
                ListArray::try_new(Arc::clone(item), list.offsets().clone(), items, nulls)
                    .map(|array| Arc::new(array) as _)
            }
            (Self::Map(shapes), DataType::Map(entry, _))
                if let DataType::Struct(fields) = entry.data_type() =>
            {
                let map = stored.as_map();
                let halves = shapes.iter().zip(map.entries().columns()).zip(fields);
                let halves = halves.map(|((shape, half), to)| shape.apply(half, to.data_type()));
                StructArray::try_new(fields.clone(), halves.collect::<Result<_>>()?, None)
                    .and_then(|entries| {
                        let offsets = map.offsets().clone();
                        MapArray::try_new(Arc::clone(entry), offsets, entries, nulls, false)
                    })
                    .map(|array| Arc::new(array) as _)
            }
            _ => return conform(stored, into),
        };
        rebuilt.map_err(unreadable)
    }
}
