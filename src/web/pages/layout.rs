//! The frame of every page, and the headers that keep anything else from running in it.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::Utc;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::parts::{Tone, notice};
use super::view::View;
use crate::monitor::Daemon;
use crate::text::line;

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("live.js");
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E\
    %3Crect width='24' height='24' rx='6' fill='%234f56d9'/%3E%3Cpath d='M6 7.5h9M9 12h9M6 16.5h9' \
    stroke='white' stroke-width='2.4' stroke-linecap='round'/%3E%3C/svg%3E";
pub(super) const REFRESH_SECONDS: u32 = 5;

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
});

pub(in crate::web) struct Page {
    title: String,
    /// The way back to `/`. Every link is relative, so the pages also work under a proxy's prefix.
    root: String,
    body: Markup,
    notices: Markup,
    refresh_seconds: Option<u32>,
    can_sign_out: bool,
}

impl Page {
    pub(super) fn new(title: &str, root: &str, body: Markup) -> Self {
        Self {
            title: line(title).into_owned(),
            root: root.to_owned(),
            body,
            notices: html! {},
            refresh_seconds: None,
            can_sign_out: false,
        }
    }

    pub(super) fn refreshed_every(mut self, seconds: u32) -> Self {
        self.refresh_seconds = Some(seconds);
        self
    }

    /// For those who have passed the guard. It adds what is wrong with the daemon itself.
    pub(super) fn of(daemon: &Daemon, view: &View, title: &str, body: Markup) -> Self {
        let mut page = Self::new(title, &view.root, body).refreshed_every(REFRESH_SECONDS);
        page.can_sign_out = daemon.config().api_token.is_some();
        page.notices = html! {
            (view.outcome())
            @if !daemon.is_ready() {
                (notice(Tone::Bad, "The state cannot be written", html! {
                    p { "New results and alerts are lost until it can. The log has the cause." }
                }))
            }
            @if !daemon.last_reload_succeeded() {
                (notice(Tone::Warning, "The configuration was not reloaded", html! {
                    p { "The previous one is still running. " code { "rowdrift validate" } " shows the cause." }
                }))
            }
        };
        page
    }

    fn render(&self) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · rowdrift" }
                    link rel="icon" href=(ICON);
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    div #page data-refresh=[self.refresh_seconds] {
                        header.top { (self.top()) }
                        main {
                            div #offline .notice.bad role="alert" {
                                strong { "The daemon does not answer" }
                                p { "What follows is from " (Utc::now().format("%F %T UTC")) ", and may no longer be true." }
                            }
                            div.stack { (self.notices) (self.body) }
                        }
                        footer { "rowdrift " (env!("CARGO_PKG_VERSION")) " · times are in UTC" }
                    }
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        }
    }

    fn top(&self) -> Markup {
        let root = &self.root;
        html! {
            a.brand href=(root) { img src=(ICON) alt="" width="24" height="24"; "rowdrift" }
            nav {
                @if self.refresh_seconds.is_some() {
                    span.clock { "as of " (Utc::now().format("%T")) }
                }
                a href={ (root) "metrics" } { "Metrics" }
                @if self.can_sign_out {
                    form method="post" action={ (root) "sign-out" } { button.link { "Sign out" } }
                }
            }
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        // Under `no-referrer`, a browser would send our own forms with `Origin: null`.
        let headers = [
            (header::CONTENT_SECURITY_POLICY, POLICY.as_str()),
            (header::REFERRER_POLICY, "same-origin"),
        ];
        (headers, Html(self.render().into_string())).into_response()
    }
}
