//! `rowdrift demo`.

mod shop;
mod story;

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use axum::Json;
use axum::routing::post;
use console::style;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::{Verdict, logging, signals};
use crate::config::{Config, listen_address};
use crate::monitor::Daemon;
use crate::web;
use shop::Shop;
use story::Story;

const CONFIG: &str = include_str!("rowdrift.yaml");
const DEFAULT_PORT: u16 = 9757;

/// Watch the real daemon catch a faulty copier; needs nothing installed
///
/// Orders are written to one SQLite file and copied, a little late, to another. The copier then garbles some
/// rows and misses a delete, and the pair goes from healthy to breached and back.
#[derive(clap::Args)]
pub(super) struct Args {
    /// Serve the pages and metrics here [default: 127.0.0.1:9757, or a free port if that is taken]
    #[arg(long, value_name = "ADDR", env = "ROWDRIFT_LISTEN", value_parser = listen_address)]
    listen: Option<SocketAddr>,

    /// Stop after the recovery, and do not start over
    #[arg(long)]
    once: bool,
}

pub(super) async fn execute(args: Args) -> Result<Verdict> {
    logging::text(tracing::Level::ERROR.into());
    let stop = signals::stop_token()?;
    let usual = (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into();
    let listener = match web::listen(args.listen.unwrap_or(usual)).await {
        Err(_) if args.listen.is_none() => web::listen((Ipv4Addr::LOCALHOST, 0).into()).await?,
        listener => listener?,
    };
    let folder = tempfile::Builder::new()
        .prefix("rowdrift-demo-")
        .tempdir()
        .context("cannot create a temporary folder")?;
    let shop = Shop::open(folder.path())
        .await
        .context("cannot create the demo's databases")?;
    let (webhook, alerts) = receive_webhooks().await?;
    let address = listener.local_addr()?;
    let path = folder.path().join("rowdrift.yaml");
    let mut content = CONFIG.replace("WEBHOOK", &webhook.to_string());
    let mut sign_in = String::new();
    // As in a container, where the pages would otherwise stay closed.
    if !address.ip().is_loopback() {
        let token = format!("demo-{:016x}", RandomState::new().hash_one(address));
        content += &format!("\napi_token: {token}\n");
        sign_in = format!(" (the token is {token})");
    }
    std::fs::write(&path, &content)?;
    let config = Config::parse(&path, content.as_bytes())?;
    let daemon = Daemon::new(config, content.into_bytes());

    let mut out = std::io::stdout();
    let title = "The rowdrift daemon is watching an orders table and its copy. Ctrl-C stops it.";
    writeln!(out, "{}", style(title).bold())?;
    let pages = style(format!("http://{address}/")).underlined();
    writeln!(out, "  status pages   {pages}{sign_in}")?;
    writeln!(out, "  metrics        http://{address}/metrics")?;
    writeln!(out, "  configuration  {}", path.display())?;

    let mut story = Story::new(daemon.clone(), shop, alerts);
    let told = async {
        let told = stop.run_until_cancelled(story.tell(args.once)).await;
        stop.cancel();
        told.unwrap_or(Ok(()))
    };
    let served = async {
        let served = web::serve(&daemon, listener, &stop).await;
        stop.cancel();
        served
    };
    let (told, served) = tokio::join!(told, served);
    served.and(told).map(|()| Verdict::Pass)
}

/// A webhook receiver on a free local port, so that the alerts shown are ones that were really sent.
async fn receive_webhooks() -> Result<(SocketAddr, mpsc::UnboundedReceiver<Value>)> {
    let (sender, alerts) = mpsc::unbounded_channel();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let receive = async move |Json(body): Json<Value>| drop(sender.send(body));
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/", post(receive))).into_future(),
    );
    Ok((address, alerts))
}
