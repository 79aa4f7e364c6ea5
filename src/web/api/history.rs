//! A pair's past breaches, and the messages about it.

use axum::Json;
use axum::extract::{Path, Query};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Leading;
use super::paging::{self, Paged};
use crate::alert::Notification;
use crate::monitor::{BreachRecord, Time, page_of};
use crate::store::Topic;
use crate::web::problem::Problem;

type Records<T> = Result<(Vec<(Time, T)>, Option<String>), Problem>;

impl Leading {
    /// Newest first, with the cursor of the next page.
    pub async fn past<T: DeserializeOwned + Send + 'static>(
        &self,
        page: &str,
        topic: Topic,
        cursor: Option<&str>,
        limit: usize,
    ) -> Records<T> {
        let mut records = self
            .0
            .history(page, topic, paging::place(cursor)?, limit + 1)
            .await?;
        let next = paging::cut(&mut records, limit, |(place, _)| place.clone());
        Ok((
            records
                .into_iter()
                .map(|((time, _), record)| (time, record))
                .collect(),
            next,
        ))
    }

    /// The first page begins with those that still wait.
    pub async fn notifications(
        &self,
        page: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Records<Notification> {
        let mut all = match cursor {
            None => self.0.waiting(page, limit).await?,
            Some(_) => Vec::new(),
        };
        let (settled, next) = self.past(page, Topic::Notification, cursor, limit).await?;
        all.extend(settled);
        Ok((all, next))
    }
}

pub(super) async fn breaches(
    fleet: Leading,
    Path(pair): Path<String>,
    Query(query): Query<Paged>,
) -> Result<Json<Value>, Problem> {
    fleet.status(&pair)?;
    let (cursor, limit) = (query.cursor.as_deref(), paging::limit(query.limit)?);
    let (past, next) = fleet
        .past(&page_of(&pair), Topic::Breach, cursor, limit)
        .await?;
    let breaches = Vec::<BreachRecord>::from_iter(past.into_iter().map(|(_, record)| record));
    Ok(Json(json!({"breaches": breaches, "next": next})))
}

pub(super) async fn notifications(
    fleet: Leading,
    Path(pair): Path<String>,
    Query(query): Query<Paged>,
) -> Result<Json<Value>, Problem> {
    fleet.status(&pair)?;
    let (cursor, limit) = (query.cursor.as_deref(), paging::limit(query.limit)?);
    let (all, next) = fleet.notifications(&page_of(&pair), cursor, limit).await?;
    let dated = all.into_iter().map(|(time, notification)| {
        let mut body = json!(notification);
        body["time"] = json!(time);
        body
    });
    Ok(Json(
        json!({"notifications": Vec::from_iter(dated), "next": next}),
    ))
}
