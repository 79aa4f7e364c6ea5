//! A dataset as a table of DataFusion.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use super::{sql_rows, sql_schema};
use crate::lake::Dataset;

#[derive(Debug)]
pub(super) struct DatasetTable(pub Arc<dyn Dataset>);

#[async_trait]
impl TableProvider for DatasetTable {
    fn schema(&self) -> SchemaRef {
        sql_schema(&self.0.schema())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let whole = self.schema();
        let columns = projection
            .cloned()
            .unwrap_or_else(|| (0..whole.fields().len()).collect());
        let schema = Arc::new(whole.project(&columns)?);
        let threads = state.config().target_partitions();
        let shares = threads.min(self.0.parts()).max(1);
        let share = |first| -> Arc<dyn PartitionStream> {
            Arc::new(ThreadParts {
                dataset: Arc::clone(&self.0),
                parts: (first..self.0.parts()).step_by(shares).collect(),
                columns: columns.clone(),
                schema: Arc::clone(&schema),
            })
        };
        let shares = (0..shares).map(share).collect();
        let plan = StreamingTableExec::try_new(schema, shares, None, [], false, limit)?;
        Ok(Arc::new(plan))
    }
}

/// The parts that one thread reads.
#[derive(Clone, Debug)]
struct ThreadParts {
    dataset: Arc<dyn Dataset>,
    parts: Vec<usize>,
    columns: Vec<usize>,
    schema: SchemaRef,
}

impl PartitionStream for ThreadParts {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&self.schema), 2);
        let (sender, share) = (stream.tx(), self.clone());
        let ours = |error| DataFusionError::External(Box::new(error));
        stream.spawn_blocking(move || {
            for part in share.parts {
                for rows in share.dataset.read(part, &share.columns).map_err(ours)? {
                    let rows = rows.and_then(|rows| sql_rows(&rows, &share.schema));
                    if sender.blocking_send(Ok(rows.map_err(ours)?)).is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        });
        stream.build()
    }
}
