//! SQL over one row at a time: a condition such as `--where`, or a column's expression.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::prep_null_mask_filter;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use chrono_tz::Tz;
use datafusion::common::DFSchema;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{ExprSchemable, cast};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_plan::PhysicalExpr;

use super::coerce::{as_condition, coerce};
use super::{DIALECT, failure, match_case, prune, session, sql_rows, sql_schema};
use crate::arrow::Meaning;
use crate::lake::Bounds;
use crate::lake::dataset::project;
use crate::model::{Error, Result};

/// A compiled expression. `now()` is the time at which it was compiled.
#[derive(Clone, Debug)]
pub(super) struct Expression {
    compiled: Arc<dyn PhysicalExpr>,
    /// The columns that it looks at.
    pub columns: Vec<usize>,
    schema: SchemaRef,
}

/// An expression that is true or false.
#[derive(Clone, Debug)]
pub(crate) struct Filter(Expression);

impl Expression {
    pub(super) fn new(sql: &str, schema: &Schema, zone: Tz, is_condition: bool) -> Result<Self> {
        let schema = &sql_schema(schema);
        let state = session(zone, Arc::default()).state();
        let mut parsed = state
            .sql_to_expr_with_alias(sql, &DIALECT)
            .map_err(failure)?;
        if let Some(word) = &parsed.alias {
            return Err(Error::invalid(format!(
                "{word} follows the end of the {}",
                if is_condition {
                    "condition"
                } else {
                    "expression"
                }
            )));
        }
        let names = Vec::from_iter(schema.fields().iter().map(|field| field.name()));
        match_case(&mut parsed.expr, &names);
        let whole = DFSchema::try_from(Arc::clone(schema)).map_err(failure)?;
        let condition = state
            .create_logical_expr_from_sql_expr(parsed, &whole)
            .map_err(failure)?;
        let mut condition = coerce(condition, &whole, zone).map_err(failure)?.data;
        if is_condition {
            as_condition(&mut condition, &whole);
        }
        match condition.get_type(&whole).map_err(failure)? {
            _ if !is_condition => {}
            DataType::Boolean => {}
            DataType::Null => condition = cast(condition, DataType::Boolean),
            other => {
                return Err(Error::invalid(format!(
                    "it must be true or false, and is of type {other}"
                )));
            }
        }
        let used = condition
            .column_refs()
            .into_iter()
            .map(|column| whole.index_of_column(column));
        let mut columns = used.collect::<Result<Vec<_>, _>>().map_err(failure)?;
        columns.sort_unstable();
        let schema = project(schema, &columns)?;
        let narrow = Arc::new(DFSchema::try_from(Arc::clone(&schema)).map_err(failure)?);
        let simplifier = ExprSimplifier::new(
            SimplifyContext::builder()
                .with_schema(Arc::clone(&narrow))
                .with_config_options(Arc::clone(state.config_options()))
                .with_query_execution_start_time(Some(chrono::Utc::now()))
                .build(),
        );
        let condition = simplifier
            .coerce(condition, &narrow)
            .and_then(|condition| simplifier.simplify(condition))
            .and_then(|condition| state.create_physical_expr(condition, &narrow))
            .map_err(failure)?;
        Ok(Self {
            compiled: condition,
            columns,
            schema,
        })
    }

    pub(super) fn field(&self) -> Result<Field> {
        let field = self.compiled.return_field(&self.schema).map_err(failure)?;
        let mut field = Field::clone(&field).with_nullable(true);
        // Text that is made of untyped text may still spell any value.
        let inputs = self.schema.fields();
        if let Some(first) = inputs.first().filter(|_| field.data_type().is_string())
            && inputs
                .iter()
                .all(|it| Meaning::of(it) == Some(Meaning::Untyped))
        {
            field.set_metadata(first.metadata().clone());
            field.metadata_mut().remove("rowdrift.json");
        }
        Ok(field)
    }

    /// Its values, given just its columns of some rows.
    pub(super) fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        let values = self.compiled.evaluate(&sql_rows(rows, &self.schema)?);
        values
            .and_then(|values| values.into_array(rows.num_rows()))
            .map_err(failure)
    }
}

impl Filter {
    pub(crate) fn new(sql: &str, schema: &Schema, zone: Tz) -> Result<Self> {
        let condition = Expression::new(sql, schema, zone, true);
        condition.map(Self).map_err(|error| error.at("the filter"))
    }

    /// The columns that it looks at.
    pub(crate) fn columns(&self) -> &[usize] {
        &self.0.columns
    }

    /// False if these bounds of a part's columns show that none of its rows passes.
    pub(crate) fn may_pass(&self, bounds: impl Fn(usize) -> Option<Bounds>) -> bool {
        let bounds = Vec::from_iter(self.columns().iter().map(|column| bounds(*column)));
        prune::may_pass(&self.0.compiled, &self.0.schema, &bounds)
    }

    /// Which rows pass, given just [`Filter::columns`] of them. The answer has no NULL.
    pub(crate) fn test(&self, rows: &RecordBatch) -> Result<BooleanArray> {
        let verdicts = self
            .0
            .evaluate(rows)
            .map_err(|error| error.at("the filter"))?;
        match verdicts.as_boolean_opt() {
            Some(verdicts) if verdicts.nulls().is_some() => Ok(prep_null_mask_filter(verdicts)),
            Some(verdicts) => Ok(verdicts.clone()),
            None => Err(Error::invalid("the filter must be true or false")),
        }
    }
}
