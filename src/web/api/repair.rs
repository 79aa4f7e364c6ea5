//! The route that writes a pair's repair script. It reads the compared databases, so it is a POST.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use super::Leading;
use crate::model::ErrorKind;
use crate::text::segment;
use crate::web::problem::Problem;

pub(super) async fn download(
    fleet: Leading,
    Path(pair): Path<String>,
) -> Result<impl IntoResponse, Problem> {
    let monitor = (fleet.0.monitor(&pair)).ok_or_else(|| Problem::no_such_pair(&pair))?;
    let script = monitor
        .repair_script(&fleet.0)
        .await
        .map_err(|error| match error.kind() {
            ErrorKind::Invalid => Problem::conflict(error.to_string()),
            _ => Problem::new(StatusCode::BAD_GATEWAY, error.to_string()),
        })?;
    let file = format!("attachment; filename*=UTF-8''{}-repair.sql", segment(&pair));
    let headers = [
        (
            header::CONTENT_TYPE,
            "application/sql; charset=utf-8".to_owned(),
        ),
        (header::CONTENT_DISPOSITION, file),
    ];
    Ok((headers, script))
}
