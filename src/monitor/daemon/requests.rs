//! Carries out what `rowdrift silence` and `rowdrift accept` leave in the state.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::fleet::Fleet;
use crate::monitor::{Decision, DecisionKind, Order};
use crate::store::Store;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Its answer is what [`Fleet::carry_out`] returns.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub pair: String,
    pub order: Order,
}

/// Those that wait to be made, each with its pair.
pub(super) async fn silences(store: &Store) -> Result<Vec<(String, Decision)>> {
    let silence = |(_, Request { pair, order })| match order {
        Order::Make { decision, .. } if decision.kind == DecisionKind::Silence => {
            Some((pair, decision))
        }
        _ => None,
    };
    Ok(store.requests().await?.filter_map(silence).collect())
}

pub(super) async fn answer_all(fleet: &Arc<Fleet>) -> Result<()> {
    for (id, Request { pair, order }) in fleet.store.requests().await? {
        let answer = fleet.carry_out(&pair, order).await;
        if let Err(refusal) = &answer {
            tracing::warn!(pair, "a command was refused: {refusal}");
        }
        fleet.store.answer(&id, &answer).await?;
    }
    Ok(())
}

pub(super) async fn watch(fleet: Arc<Fleet>, stop: CancellationToken) {
    let mut is_failing = false;
    while stop.run_until_cancelled(sleep(LOOK_EVERY)).await.is_some() {
        let answered = answer_all(&fleet).await;
        if let (Err(error), false) = (&answered, is_failing) {
            tracing::error!("cannot answer commands: {error:#}");
        }
        is_failing = answered.is_err();
    }
}
