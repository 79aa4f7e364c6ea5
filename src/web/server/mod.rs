//! Connections, and the limits that keep a slow or greedy client from holding up the others.
//!
//! A connection either has a request at work or waits for its client. Every wait has a deadline, and
//! when there is no room for a new connection, the one that has waited longest is closed.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Extension, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use axum::{Router, middleware};
use futures::TryStreamExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::problem::Problem;

const LONGEST_HEAD: usize = 128 << 10;
const LONGEST_BODY: usize = 256 << 10;
/// A client that has waited less may be one of a burst, whose request has yet to be read.
const SAFE_FROM_EVICTION: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub connections: usize,
    /// For the head of a connection's first request, and again for each body.
    pub receive: Duration,
    /// From an answer until it has been read and the next request's head has arrived.
    pub between_requests: Duration,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        // Half of the usual limit on open files.
        connections: 512,
        receive: Duration::from_secs(20),
        // Longer than load balancers keep an idle connection, so that they close it first.
        between_requests: Duration::from_secs(120),
    };

    /// Lets these routes take only half of the connections, however long their answers take.
    pub fn ration<S: Clone + Send + Sync + 'static>(self, routes: Router<S>) -> Router<S> {
        let places = Arc::new(Semaphore::new(self.connections / 2));
        routes.route_layer(middleware::from_fn_with_state(places, take_place))
    }

    /// Has each request's body read before its route starts.
    pub fn receiving<S: Clone + Send + Sync + 'static>(self, routes: Router<S>) -> Router<S> {
        routes.layer(middleware::from_fn_with_state(self.receive, receive))
    }
}

/// Where a request comes from.
#[derive(Clone, Copy)]
pub(super) struct Peer(pub IpAddr);

#[derive(Clone, Copy)]
struct Wait {
    since: Instant,
    until: Instant,
}

/// What a connection waits for; `None` while its request is at work.
#[derive(Clone)]
struct Waiting(watch::Sender<Option<Wait>>);

impl Waiting {
    fn begin(&self, patience: Duration) {
        let since = Instant::now();
        let until = since + patience;
        self.0.send_replace(Some(Wait { since, until }));
    }

    fn end(&self) {
        self.0.send_replace(None);
    }

    fn since(&self) -> Option<Instant> {
        self.0.borrow().map(|wait| wait.since)
    }

    async fn overdue(&self) {
        let mut changes = self.0.subscribe();
        loop {
            let until = changes.borrow_and_update().map(|wait| wait.until);
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = sleep_until(until.unwrap_or_else(Instant::now)), if until.is_some() => return,
            }
        }
    }
}

/// Never returns. Dropping it closes every connection.
pub(super) async fn serve(mut listener: TcpListener, routes: Router, limits: Limits) {
    let (mut tasks, mut open) = (JoinSet::new(), Vec::new());
    loop {
        // Unlike Tokio's own, this waits out an error, such as a lack of file handles.
        let (stream, from) = Listener::accept(&mut listener).await;
        while !make_room(&mut open, limits.connections) {
            sleep(Duration::from_millis(20)).await;
        }
        while tasks.try_join_next().is_some() {}
        let waiting = Waiting(watch::Sender::new(None));
        waiting.begin(limits.receive);
        let task = tasks.spawn(converse(
            stream,
            Peer(from.ip()),
            routes.clone(),
            waiting.clone(),
            limits,
        ));
        open.push((task, waiting));
    }
}

fn make_room(open: &mut Vec<(AbortHandle, Waiting)>, most: usize) -> bool {
    open.retain(|(task, _)| !task.is_finished());
    if open.len() >= most {
        let waits = (open.iter().zip(0..)).filter_map(|((_, wait), at)| Some((wait.since()?, at)));
        if let Some((since, at)) = waits.min()
            && since.elapsed() >= SAFE_FROM_EVICTION
        {
            open.swap_remove(at).0.abort();
        }
    }
    open.len() < most
}

async fn converse(stream: TcpStream, peer: Peer, routes: Router, waiting: Waiting, limits: Limits) {
    let routes = TowerToHyperService::new(routes);
    let answer = service_fn(|mut request: Request<Incoming>| {
        // Twice as long as for the body, so that its refusal is still sent.
        waiting.begin(2 * limits.receive);
        request.extensions_mut().insert(waiting.clone());
        request.extensions_mut().insert(peer);
        let (response, waiting) = (routes.call(request), waiting.clone());
        async move {
            let response = response.await;
            waiting.begin(limits.between_requests);
            response
        }
    });
    let connection = http1::Builder::new()
        .header_read_timeout(None)
        .max_header_size(LONGEST_HEAD)
        .serve_connection(TokioIo::new(stream), answer);
    tokio::select! {
        biased;
        // An error is the client's: it left, or hyper has told it what was wrong.
        _ = connection => {}
        () = waiting.overdue() => {}
    }
}

async fn receive(
    State(patience): State<Duration>,
    Extension(waiting): Extension<Waiting>,
    request: Request,
    next: Next,
) -> Response {
    let (head, body) = request.into_parts();
    let late = |_| {
        let reason = format!("the body did not arrive within {patience:?}");
        Err(Problem::new(StatusCode::REQUEST_TIMEOUT, reason))
    };
    match timeout(patience, read(body)).await.unwrap_or_else(late) {
        Ok(body) => {
            waiting.end();
            next.run(Request::from_parts(head, body.into())).await
        }
        Err(problem) => ([(header::CONNECTION, "close")], problem).into_response(),
    }
}

async fn read(body: Body) -> Result<Vec<u8>, Problem> {
    let announced = body.size_hint().lower();
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    let broken = |_| Problem::bad_request("the body is broken off");
    while announced.max(bytes.len() as u64) <= LONGEST_BODY as u64 {
        match chunks.try_next().await.map_err(broken)? {
            Some(chunk) => bytes.extend_from_slice(&chunk),
            None => return Ok(bytes),
        }
    }
    let reason = format!("the body is larger than {} KiB", LONGEST_BODY >> 10);
    Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, reason))
}

async fn take_place(
    State(places): State<Arc<Semaphore>>,
    request: Request,
    next: Next,
) -> Response {
    let Ok(_place) = places.try_acquire() else {
        let reason = "too many requests are at work; try again";
        let problem = Problem::new(StatusCode::SERVICE_UNAVAILABLE, reason);
        return ([(header::RETRY_AFTER, "1")], problem).into_response();
    };
    next.run(request).await
}

#[cfg(test)]
mod tests;
