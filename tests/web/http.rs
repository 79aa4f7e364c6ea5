//! Requests with a body, and answers with their headers. No redirect is followed.

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::common::block_on;
use crate::support::Daemon;

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(
            self.header("content-type").starts_with("application/json"),
            "{}",
            self.body
        );
        serde_json::from_str(&self.body).unwrap()
    }
}

pub fn try_send(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> reqwest::Result<Answer> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_built_in_root_certs(false)
        .redirect(reqwest::redirect::Policy::none())
        .build()?;
    let mut request = client
        .request(method.parse().unwrap(), url)
        .body(body.to_owned());
    for &(name, value) in headers {
        request = request.header(name, value);
    }
    block_on(async {
        let response = request.send().await?;
        Ok(Answer {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.text().await?,
        })
    })
}

pub fn send(
    daemon: &Daemon,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Answer {
    try_send(
        method,
        &format!("http://{}{path}", daemon.address),
        headers,
        body,
    )
    .unwrap()
}

pub fn get(daemon: &Daemon, path: &str) -> Answer {
    send(daemon, "GET", path, &[], "")
}
