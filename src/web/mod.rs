//! The daemon's HTTP routes. No page view and no scrape queries a compared database.

mod access;
mod api;
mod forms;
mod guesses;
mod metrics;
mod pages;
mod problem;
mod server;
mod session;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use chrono::Utc;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::monitor::Daemon;
use server::Limits;

pub(crate) async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))
}

/// Runs the daemon with its routes, until `stop`.
pub(crate) async fn serve(
    daemon: &Arc<Daemon>,
    listener: TcpListener,
    stop: &CancellationToken,
) -> Result<()> {
    let address = listener.local_addr()?;
    let guard = Arc::new(access::Guard {
        daemon: daemon.clone(),
        listens_on_loopback: address.ip().is_loopback(),
        guesses: Default::default(),
        sessions: Default::default(),
    });
    let limits = Limits::DEFAULT;
    let guarded = Router::new()
        .route("/", get(pages::overview))
        .route("/pairs/{name}", get(pages::pair))
        .route("/pairs/{name}/runs/{run}/{started}", get(pages::run))
        .route("/audits/{name}", get(pages::audit))
        .merge(api::routes())
        .route("/-/reload", post(reload));
    let sign_in = post(session::sign_in).with_state(guard.clone());
    let routes = (limits.ration(guarded))
        .route_layer(middleware::from_fn_with_state(guard, access::check))
        .route_layer(middleware::from_fn(forms::answer))
        .route("/metrics", get(scrape))
        .route("/-/healthy", get(async || "healthy\n"))
        .route("/-/ready", get(ready))
        .route("/sign-in", sign_in.clone())
        .route("/sign-out", post(session::sign_out))
        .route("/-/sign-in", sign_in)
        .route("/-/sign-out", post(session::sign_out));
    let routes = (limits.receiving(routes))
        .layer(middleware::from_fn(problem::present))
        .with_state(daemon.clone());
    tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening");
    let server = tokio::spawn(server::serve(listener, routes, limits));
    let result = daemon.run(address, stop).await;
    server.abort();
    result
}

async fn scrape(State(daemon): State<Arc<Daemon>>) -> Response {
    /// Each scrape at work takes a thread, and memory for every series.
    static TURNS: Semaphore = Semaphore::const_new(2);
    let turn = TURNS.acquire().await;
    let render = move || {
        let _turn = turn;
        metrics::render(&daemon, Utc::now())
    };
    let Ok(Ok(text)) = tokio::task::spawn_blocking(render).await else {
        let message = "the metrics could not be written\n";
        return (StatusCode::INTERNAL_SERVER_ERROR, message).into_response();
    };
    let format = "text/plain; version=0.0.4; charset=utf-8";
    ([(header::CONTENT_TYPE, format)], text).into_response()
}

/// A standby is ready too, or a rolling update would wait for it while it waits for the old daemon.
async fn ready(State(daemon): State<Arc<Daemon>>) -> (StatusCode, &'static str) {
    match (daemon.is_ready(), daemon.fleet()) {
        (true, Some(_)) => (StatusCode::OK, "ready\n"),
        (true, None) => (StatusCode::OK, "standing by\n"),
        (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    }
}

async fn reload(State(daemon): State<Arc<Daemon>>) -> (StatusCode, String) {
    match daemon.reload().await {
        Ok(()) => (StatusCode::OK, "reloaded\n".into()),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n")),
    }
}
