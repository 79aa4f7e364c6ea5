//! A condition on rows, such as `--where`.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::prep_null_mask_filter;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use chrono_tz::Tz;
use datafusion::common::DFSchema;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{ExprSchemable, cast};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::prelude::SessionContext;

use super::coerce::{as_condition, coerce};
use super::{DIALECT, config, failure, match_case, sql_rows, sql_schema};
use crate::lake::dataset::project;
use crate::model::{Error, Result};

/// A compiled condition. `now()` is the time at which it was compiled.
#[derive(Clone, Debug)]
pub(crate) struct Filter {
    condition: Arc<dyn PhysicalExpr>,
    columns: Vec<usize>,
    schema: SchemaRef,
}

impl Filter {
    pub(crate) fn new(sql: &str, schema: &Schema, zone: Tz) -> Result<Self> {
        Self::compile(sql, &sql_schema(schema), zone).map_err(|error| error.at("the filter"))
    }

    fn compile(sql: &str, schema: &SchemaRef, zone: Tz) -> Result<Self> {
        let state = SessionContext::new_with_config(config(zone)).state();
        let mut parsed = state
            .sql_to_expr_with_alias(sql, &DIALECT)
            .map_err(failure)?;
        if let Some(word) = &parsed.alias {
            return Err(Error::invalid(format!(
                "{word} follows the end of the condition"
            )));
        }
        let names = Vec::from_iter(schema.fields().iter().map(|field| field.name()));
        match_case(&mut parsed.expr, &names);
        let whole = DFSchema::try_from(Arc::clone(schema)).map_err(failure)?;
        let condition = state
            .create_logical_expr_from_sql_expr(parsed, &whole)
            .map_err(failure)?;
        let mut condition = coerce(condition, &whole, zone).map_err(failure)?.data;
        as_condition(&mut condition, &whole);
        match condition.get_type(&whole).map_err(failure)? {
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
            condition,
            columns,
            schema,
        })
    }

    /// The columns that it looks at.
    pub(crate) fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// Which rows pass, given just [`Filter::columns`] of them. The answer has no NULL.
    pub(crate) fn test(&self, rows: &RecordBatch) -> Result<BooleanArray> {
        let verdicts = self.condition.evaluate(&sql_rows(rows, &self.schema)?);
        let verdicts = verdicts.and_then(|verdicts| verdicts.into_array(rows.num_rows()));
        let verdicts = verdicts.map_err(|error| failure(error).at("the filter"))?;
        match verdicts.as_boolean_opt() {
            Some(verdicts) if verdicts.nulls().is_some() => Ok(prep_null_mask_filter(verdicts)),
            Some(verdicts) => Ok(verdicts.clone()),
            None => Err(Error::invalid("the filter must be true or false")),
        }
    }
}
