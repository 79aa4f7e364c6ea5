//! A pair's differences, as JSON and as a file.

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::IntoResponse;
use chrono::{SecondsFormat, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Leading, paging};
use crate::model::{Cells, Kind};
use crate::monitor::{Filter, ListedDifference, Listing, Shelf, Time};
use crate::text::{inert, segment};
use crate::web::problem::Problem;

/// The ledger is in memory anyway, and resolved differences are not.
const MOST_RESOLVED_IN_A_FILE: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wanted {
    #[serde(default)]
    state: Shelf,
    kind: Option<Kind>,
    column: Option<String>,
    key: Option<String>,
    limit: Option<usize>,
    cursor: Option<String>,
}

impl Wanted {
    fn listing(self, limit: usize) -> Result<Listing, Problem> {
        let Self {
            state,
            kind,
            column,
            key,
            cursor,
            ..
        } = self;
        Ok(Listing {
            shelf: state,
            filter: Filter { kind, column, key },
            after: paging::place(cursor.as_deref())?,
            limit,
        })
    }
}

pub(super) async fn list(
    fleet: Leading,
    Path(pair): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<Value>, Problem> {
    let (status, shelf, limit) = (
        fleet.status(&pair)?,
        wanted.state,
        paging::limit(wanted.limit)?,
    );
    let listed = fleet.0.differences(&status, wanted.listing(limit)?).await?;
    Ok(Json(json!({
        // Tells an empty list of a clean pair from that of one that has not been compared.
        "status": fleet.status(&pair)?.health(Utc::now()),
        "key": status.state.key,
        "total": (shelf != Shelf::Resolved).then(|| listed.total(shelf)),
        "truncated": status.state.has_untracked(),
        "next": listed.next.as_ref().map(paging::cursor),
        "differences": listed.differences,
    })))
}

pub(super) async fn download(
    fleet: Leading,
    Path(pair): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Result<impl IntoResponse, Problem> {
    let status = fleet.status(&pair)?;
    let all = if wanted.state == Shelf::Resolved {
        MOST_RESOLVED_IN_A_FILE
    } else {
        usize::MAX
    };
    let limit = wanted
        .limit
        .map_or(Ok(all), |limit| paging::limit(Some(limit)))?;
    let listed = fleet.0.differences(&status, wanted.listing(limit)?).await?;
    // Whoever repairs the rows in the file must know if there are more.
    let part = if listed.next.is_some() || status.state.has_untracked() {
        "-partial"
    } else {
        ""
    };
    let file = format!(
        "attachment; filename*=UTF-8''{}-differences{part}.csv",
        segment(&pair)
    );
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, file),
    ];
    Ok((headers, as_csv(&status.state.key, &listed.differences)?))
}

fn as_csv(key: &[String], differences: &[ListedDifference]) -> anyhow::Result<Vec<u8>> {
    let mut out = csv::Writer::from_writer(Vec::new());
    let rest = [
        "difference",
        "rows",
        "columns",
        "source",
        "target",
        "since",
        "resolved",
        "digest",
    ];
    out.write_record(
        key.iter()
            .map(|name| inert(name).into_owned())
            .chain(rest.map(String::from)),
    )?;
    for listed @ ListedDifference { difference, .. } in differences {
        let part = |at| match difference.key.get(at) {
            Some(None) => "NULL".to_owned(),
            part => inert(part.and_then(Option::as_deref).unwrap_or_default()).into_owned(),
        };
        let values = |cells: &Option<Cells>| {
            cells
                .as_ref()
                .map(|it| json!(it).to_string())
                .unwrap_or_default()
        };
        let time = |time: Time| time.to_rfc3339_opts(SecondsFormat::Secs, true);
        out.write_record((0..key.len()).map(part).chain([
            listed.counts.name(difference.kind).to_owned(),
            listed.rows.to_string(),
            inert(&difference.columns.join(", ")).into_owned(),
            values(&difference.source),
            values(&difference.target),
            time(listed.since),
            listed.resolved.map(time).unwrap_or_default(),
            listed.id.clone(),
        ]))?;
    }
    Ok(out.into_inner()?)
}
