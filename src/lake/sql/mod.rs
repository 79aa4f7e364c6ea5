//! SQL over datasets, through DataFusion. It reads the datasets that it is given and nothing else.

mod coerce;
mod computed;
mod digests;
mod expression;
mod instant;
mod prune;
mod query;
mod table;

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use chrono_tz::Tz;
use datafusion::common::config::Dialect;
use datafusion::error::DataFusionError;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::sqlparser::ast::{Expr, VisitMut, visit_expressions_mut};

use super::dataset::{batch, unreadable};
use crate::arrow::Meaning;
use crate::model::{Error, Result, Value};

pub(crate) use computed::Computed;
pub(crate) use expression::Filter;
pub(crate) use query::{is_row_by_row, query};

const DIALECT: Dialect = Dialect::PostgreSQL;

fn session(zone: Tz, runtime: Arc<RuntimeEnv>) -> SessionContext {
    let config = SessionConfig::new().set_str("datafusion.execution.time_zone", zone.name());
    let session = SessionContext::new_with_config_rt(config, runtime);
    digests::functions()
        .into_iter()
        .for_each(|it| session.register_udf(it));
    session
}

/// A schema as SQL sees it. SQL has no UUID, and people write one as text.
fn sql_schema(schema: &Schema) -> SchemaRef {
    let field = |field: &Arc<Field>| match Meaning::of(field) {
        Some(Meaning::Uuid) => Field::clone(field).with_data_type(DataType::Utf8View),
        _ => Field::clone(field),
    };
    let fields = Vec::from_iter(schema.fields().iter().map(field));
    Arc::new(Schema::new(fields))
}

/// Rows in the types of an [`sql_schema`].
fn sql_rows(rows: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |(array, field): (&ArrayRef, &Arc<Field>)| match array.as_fixed_size_binary_opt() {
        Some(uuids) if *field.data_type() == DataType::Utf8View => {
            let spell = |bytes: &[u8]| Some(Value::Uuid(bytes.try_into().ok()?).to_string());
            Ok(Arc::new(StringViewArray::from_iter(
                uuids.iter().map(|uuid| uuid.and_then(spell)),
            )) as ArrayRef)
        }
        _ => super::conform(array, field.data_type()),
    };
    let columns = rows.columns().iter().zip(schema.fields()).map(column);
    batch(schema, columns.collect::<Result<_>>()?, rows.num_rows())
}

/// SQL folds a bare name to lower case, while the columns of files are often in mixed case.
fn match_case(tree: &mut impl VisitMut, columns: &[&String]) {
    let _ = visit_expressions_mut(tree, |expression| {
        let names = match expression {
            Expr::Identifier(name) => std::slice::from_mut(name),
            Expr::CompoundIdentifier(names) => &mut names[..],
            _ => &mut [],
        };
        for name in names.iter_mut().filter(|name| name.quote_style.is_none()) {
            let folded = name.value.to_lowercase();
            let mut found = columns
                .iter()
                .filter(|column| column.to_lowercase() == folded);
            let exact = found.clone().find(|column| ***column == name.value);
            if let Some(column) = exact
                .or_else(|| found.next())
                .filter(|column| ***column != folded)
            {
                (name.value, name.quote_style) = ((*column).to_owned(), Some('"'));
            }
        }
        ControlFlow::<()>::Continue(())
    });
}

/// An error of our own that passed through DataFusion comes out as it went in.
fn failure(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(ours) = cause.downcast_ref::<Error>() => {
            ours.clone()
        }
        DataFusionError::SQL(cause, _) => unreadable(cause),
        root => unreadable(Vec::from_iter(root.strip_backtrace().split_whitespace()).join(" ")),
    }
}
