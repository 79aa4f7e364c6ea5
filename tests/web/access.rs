//! Who gets in.

use crate::http::{Answer, get, send};
use crate::support::*;

const TOKEN: &str = "api_token: hush & hush";
const FORM: &str = "token=hush+%26+hush";
const RUN: &str = "/api/v1/pairs/orders/run";
const READ_ROUTES: [&str; 5] = [
    "/",
    "/pairs/orders",
    "/api/v1/pairs",
    "/api/v1/pairs/orders/runs",
    "/api/v1/pairs/orders/differences",
];

fn sign_in(daemon: &Daemon, headers: &[(&str, &str)], form: &str) -> Answer {
    send(daemon, "POST", "/-/sign-in", headers, form)
}

fn statuses(daemon: &Daemon, headers: &[(&str, &str)]) -> [u16; 5] {
    READ_ROUTES.map(|path| send(daemon, "GET", path, headers, "").status)
}

#[test]
fn without_a_token_nothing_is_served_under_another_name() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), "").start();
    assert_eq!(statuses(&daemon, &[]), [200; 5]);
    assert_eq!(statuses(&daemon, &[("host", "rebound.example")]), [403; 5]);
}

#[test]
fn the_token_buys_a_cookie_that_does_not_hold_it_and_ends_with_it() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), TOKEN).start();
    assert_eq!(statuses(&daemon, &[]), [401; 5]);
    assert_eq!(
        statuses(&daemon, &[("authorization", "Bearer hush & hush")]),
        [200; 5]
    );
    let refused = get(&daemon, "/api/v1/pairs");
    assert_eq!(refused.header("www-authenticate"), "Bearer");
    assert_contains(refused.json()["error"].as_str().unwrap(), &["api_token"]);
    assert!(!get(&daemon, "/").body.contains("orders"));
    for form in ["token=hush", ""] {
        let wrong = sign_in(&daemon, &[], form);
        assert_eq!((wrong.status, wrong.header("set-cookie")), (401, ""));
    }

    let answer = sign_in(&daemon, &[], FORM);
    let (cookie, attributes) = answer.header("set-cookie").split_once(';').unwrap();
    assert_contains(attributes, &["HttpOnly", "SameSite=Lax"]);
    assert_eq!(
        statuses(&daemon, &[("cookie", &format!("theme=dark; {cookie}"))]),
        [200; 5]
    );
    assert!(!cookie.contains("hush") && !daemon.log().contains("hush"));

    site.configure(&orders(""), "api_token: rotated");
    wait_until("the cookie to end", || {
        statuses(&daemon, &[("cookie", cookie)]) == [401; 5]
    });
}

#[test]
fn a_signed_in_browser_cannot_be_made_to_post_from_another_site() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), TOKEN).start();
    let answer = sign_in(&daemon, &[], FORM);
    let cookie = (
        "cookie",
        answer.header("set-cookie").split(';').next().unwrap(),
    );
    for path in [RUN, "/-/reload", "/-/sign-in", "/-/sign-out"] {
        for from in [
            ("origin", "http://127.0.0.1:1"),
            ("origin", "null"),
            ("sec-fetch-site", "same-site"),
            ("sec-fetch-site", "cross-site"),
        ] {
            let status = send(&daemon, "POST", path, &[cookie, from], FORM).status;
            assert_eq!(status, 403, "{path} {from:?}");
        }
    }
    let own = format!("http://{}", daemon.address);
    assert_eq!(
        send(&daemon, "POST", RUN, &[cookie, ("origin", &own)], "").status,
        202
    );

    let proxied = [
        ("origin", "https://drift.example"),
        ("sec-fetch-site", "same-origin"),
    ];
    assert!(
        sign_in(&daemon, &proxied, FORM)
            .header("set-cookie")
            .ends_with("; Secure")
    );
}

#[test]
fn signing_in_never_leads_to_another_host() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), TOKEN).start();
    let here = url::Url::parse("http://daemon.example/-/sign-in").unwrap();
    for next in [
        "//other.example",
        "https://other.example",
        "/%5Cother.example",
        "%0D%0Ax:%20y",
    ] {
        let answer = sign_in(&daemon, &[], &format!("{FORM}&next={next}"));
        assert_eq!(answer.status, 303);
        assert_eq!(
            here.join(answer.header("location")).unwrap().host(),
            here.host(),
            "{next}"
        );
    }
}

#[test]
fn the_pages_own_cookie_stays_under_a_proxys_prefix() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), TOKEN).start();
    assert_contains(
        &get(&daemon, "/pairs/orders").body,
        &[r#"action="../sign-in""#],
    );
    let here = url::Url::parse("http://proxy.example/drift/sign-in").unwrap();
    for (path, next, page) in [
        ("/sign-in", "/pairs/orders", "/drift/pairs/orders"),
        (
            "/sign-in",
            "https://other.example",
            "/drift/https://other.example",
        ),
        ("/sign-in", "//other.example", "/drift/other.example"),
        ("/sign-out", "", "/drift/"),
    ] {
        let answer = send(&daemon, "POST", path, &[], &format!("{FORM}&next={next}"));
        let cookie = answer.header("set-cookie");
        assert!(
            cookie.contains("HttpOnly") && !cookie.contains("Path"),
            "{cookie}"
        );
        let target = here.join(answer.header("location")).unwrap();
        assert_eq!(target.as_str(), format!("http://proxy.example{page}"));
    }
}

#[test]
fn wrong_guesses_share_one_ration_however_they_come_and_sign_nobody_out() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), TOKEN).start();
    let answer = sign_in(&daemon, &[], FORM);
    let cookie = answer.header("set-cookie").split(';').next().unwrap();
    let ask = |name, value: &str| send(&daemon, "GET", "/api/v1/pairs", &[(name, value)], "");
    for number in 0..10 {
        let answer = match number % 3 {
            0 => ask("authorization", &format!("Bearer {number}")),
            1 => ask("cookie", &format!("{cookie}{number}")),
            _ => sign_in(&daemon, &[], &format!("token={number}")),
        };
        assert_eq!(answer.status, 401);
    }
    for refused in [
        ask("authorization", "Bearer hush & hush"),
        sign_in(&daemon, &[], FORM),
    ] {
        assert_eq!(refused.status, 429);
        assert!(refused.header("retry-after").parse::<u8>().unwrap() <= 61);
    }
    assert_eq!(
        [
            ask("cookie", cookie).status,
            get(&daemon, "/metrics").status
        ],
        [200; 2]
    );
}
