//! A dataset with more columns, which expressions work out as it is read.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use chrono_tz::Tz;
use indexmap::IndexSet;

use super::expression::Expression;
use crate::lake::dataset::{batch, project};
use crate::lake::{Batches, Bounds, Dataset, unreadable};
use crate::model::Result;

pub(crate) struct Computed {
    stored: Arc<dyn Dataset>,
    expressions: Vec<Expression>,
    /// The stored columns, and then one for each expression.
    schema: SchemaRef,
}

impl Computed {
    pub(crate) fn new(stored: Arc<dyn Dataset>, sql: &[&str], zone: Tz) -> Result<Self> {
        let (schema, mut expressions) = (stored.schema(), Vec::new());
        let mut fields = schema.fields().to_vec();
        for sql in IndexSet::<_>::from_iter(sql) {
            let expression = Expression::new(sql, &schema, zone, false);
            let expression = expression.map_err(|error| error.at("an expression"))?;
            fields.push(Arc::new(expression.field()?.with_name(Self::name(sql))));
            expressions.push(expression);
        }
        Ok(Self {
            stored,
            expressions,
            schema: Arc::new(Schema::new(fields)),
        })
    }

    /// What the schema calls an expression's column.
    pub(crate) fn name(sql: &str) -> String {
        format!("({sql})")
    }

    fn expression(&self, column: usize) -> Option<&Expression> {
        let stored = self.schema.fields().len() - self.expressions.len();
        self.expressions.get(column.checked_sub(stored)?)
    }
}

impl Dataset for Computed {
    fn label(&self) -> &str {
        self.stored.label()
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn notes(&self) -> Vec<String> {
        self.stored.notes()
    }

    fn parts(&self) -> usize {
        self.stored.parts()
    }

    fn rows(&self, part: usize) -> Option<u64> {
        self.stored.rows(part)
    }

    fn files(&self) -> Option<(serde_json::Value, Vec<String>)> {
        self.stored.files()
    }

    fn bounds(&self, part: usize, column: usize) -> Option<Bounds> {
        self.expression(column)
            .is_none()
            .then(|| self.stored.bounds(part, column))?
    }

    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        let mut needed = IndexSet::new();
        let recipes = Vec::from_iter(columns.iter().map(|column| {
            let expression = self.expression(*column).cloned();
            let inputs = expression
                .as_ref()
                .map_or(vec![*column], |it| it.columns.clone());
            let places = Vec::from_iter(inputs.into_iter().map(|at| needed.insert_full(at).0));
            (expression, places)
        }));
        let schema = project(&self.schema, columns)?;
        let compute = move |rows: Result<RecordBatch>| {
            let rows = rows?;
            let arrays = recipes.iter().map(|(expression, places)| match expression {
                Some(expression) => (expression
                    .evaluate(&rows.project(places).map_err(unreadable)?))
                .map_err(|error| error.at("an expression")),
                None => Ok(Arc::clone(rows.column(places[0]))),
            });
            batch(&schema, arrays.collect::<Result<_>>()?, rows.num_rows())
        };
        Ok(Box::new(
            self.stored
                .read(part, &Vec::from_iter(needed))?
                .map(compute),
        ))
    }
}
