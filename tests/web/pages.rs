//! What the pages say, read from their HTML.

use crate::http::get;
use crate::support::*;

/// What is between `<main>` and `</main>`.
fn page(daemon: &Daemon, path: &str) -> String {
    let body = get(daemon, path).body;
    let (_, rest) = body.split_once("<main>").unwrap();
    rest.split_once("</main>").unwrap().0.to_owned()
}

/// The pairs in the overview's table, in its order.
fn listed(daemon: &Daemon, path: &str) -> Vec<String> {
    let page = page(daemon, path);
    let cells = page.split(r#"<td class="name"><a href="./pairs/"#).skip(1);
    cells
        .map(|cell| cell.split(['"', '?']).next().unwrap().to_owned())
        .collect()
}

#[test]
fn the_worst_pairs_come_first_and_can_be_filtered() {
    let site = Site::new();
    site.target
        .execute("update orders set amount = 0 where id <= 5");
    let pairs = [
        pair("fine", "orders", "slo: {max_difference: 50%}"),
        pair(
            "close",
            "orders",
            "slo: {max_difference: 5%}, labels: {team: Payments}",
        ),
        pair("waiting", "orders", "recheck: 1d"),
        pair("gone", "no_such_table", ""),
        pair(
            "over",
            "orders",
            "slo: {max_difference: 4%}, labels: {team: Payments}",
        ),
        pair("far_over", "orders", "slo: {max_difference: 1%}"),
    ];
    let daemon = site.configure(&pairs, "").start().after_runs(5);
    assert_eq!(
        listed(&daemon, "/"),
        ["far_over", "over", "gone", "waiting", "close", "fine"]
    );
    assert_contains(
        &page(&daemon, "/"),
        &["2 of 6 pairs breach their SLO", "limit 4%"],
    );
    assert_eq!(listed(&daemon, "/?q=team%3Dpayments"), ["over", "close"]);
    assert_eq!(
        listed(&daemon, "/?q=OVER+payments&status=breached"),
        ["over"]
    );
    assert_eq!(listed(&daemon, "/?q=no_such"), ["gone"]);
    assert_contains(
        &page(&daemon, "/?q=nothing"),
        &["No pair matches", "2 of 6 pairs breach"],
    );
}

#[test]
fn rows_in_flight_show_before_they_count() {
    let site = Site::new();
    site.target.execute("delete from orders where id <= 7");
    let pairs = [
        pair("clean", "orders", "where: id > 7"),
        pair("lagging", "orders", "min_age: 1d"),
    ];
    let daemon = site.configure(&pairs, "").start().after_runs(2);
    assert_eq!(listed(&daemon, "/"), ["lagging", "clean"]);
    assert_contains(
        &page(&daemon, "/"),
        &[
            "1 of 2 pairs has no result yet",
            "7 rows are in flight",
            ">7 in flight<",
        ],
    );
}

#[test]
fn a_figure_says_what_it_covers() {
    let site = Site::new();
    let window = "update_column: updated_at, max_age";
    let pairs = [
        pair("day", "orders", &format!("{window}: 1d")),
        pair(
            "keys",
            "orders",
            &format!("{window}: 1d, key_sweep: every 1d"),
        ),
        pair("quiet", "orders", &format!("{window}: 1m")),
    ];
    let daemon = site.configure(&pairs, "").start().after_runs(4);
    for (pair, covers) in [
        ("day", "the last 1d"),
        ("keys", "keys only"),
        ("quiet", "nothing compared"),
    ] {
        assert_contains(
            &page(&daemon, &format!("/?q={pair}")),
            &[&format!("<small>{covers}</small>")],
        );
    }
}

#[test]
fn a_pair_says_what_its_comparison_left_out() {
    let site = Site::new();
    site.target
        .execute("alter table orders add column synced text");
    let daemon = site.configure(&orders(""), "").start().after_runs(1);
    assert_contains(
        &page(&daemon, "/pairs/orders"),
        &["Note: synced is only in the target"],
    );
}

#[test]
fn a_large_fleet_is_shown_a_hundred_pairs_at_a_time() {
    let site = Site::new();
    let pairs: Vec<_> = (0..130)
        .map(|number| pair(&format!("p{number}"), "orders", ""))
        .collect();
    let daemon = site.configure(&pairs, "").start();
    let lengths = ["/", "/?page=2", "/?page=99"].map(|path| listed(&daemon, path).len());
    assert_eq!(lengths, [100, 30, 30]);
    assert_contains(&page(&daemon, "/"), &["1–100 of 130", r#"href="?page=2""#]);
}

#[test]
fn a_pair_without_a_fresh_result_never_looks_healthy() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), "").start().after_runs(1);
    let assert_shown = |badge: &str, headline: &str| {
        let (overview, own) = (page(&daemon, "/"), page(&daemon, "/pairs/orders"));
        let heading = own.split_once("<form").unwrap().0;
        assert_contains(&overview, &[&format!("{badge}</span></td>"), headline]);
        assert_contains(heading, &[badge]);
    };
    assert_shown("Within SLO", "orders is within its SLO");

    site.target.execute("alter table orders rename to away");
    daemon.run("orders", "scheduled");
    assert_shown("Failing", "orders is failing to run");
    site.target.execute("alter table away rename to orders");
    daemon.run("orders", "scheduled");

    site.configure(&orders("slo: {stale_after: 1s}"), "");
    daemon.wait_for("stale", 1);
    assert_shown("Stale", "orders is stale");

    // The old result says nothing of the new settings, whose first run waits a day for its recheck.
    site.target
        .execute("update orders set amount = 0 where id = 1");
    site.configure(&orders("recheck: 1d"), "");
    daemon.reload();
    assert_shown("No result", "orders has no result yet");
    wait_until("the run's progress to show", || {
        page(&daemon, "/pairs/orders").contains("100 rows compared")
    });
}

#[test]
fn a_run_that_the_state_refuses_shows_as_failing() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), "").start().after_runs(1);
    site.query_state("create trigger refuse before insert on rowdrift_runs begin select raise(abort, 'disk full'); end");
    daemon.run("orders", "scheduled");
    assert_contains(
        &page(&daemon, "/"),
        &[
            "The state cannot be written",
            "orders is failing to run",
            "disk full",
        ],
    );
    site.query_state("drop trigger refuse");
    daemon.run("orders", "scheduled");
    assert_contains(&page(&daemon, "/"), &["orders is within its SLO"]);
}

#[test]
fn a_standby_says_so_and_shows_no_figures() {
    let site = Site::new();
    let _leader = site.configure(&orders(""), "").start().after_runs(1);
    let standby = site.start();
    for path in [
        "/",
        "/pairs/orders",
        "/api/v1/pairs",
        "/api/v1/pairs/orders/differences",
    ] {
        let answer = get(&standby, path);
        assert_eq!(answer.status, 503, "{path}");
        assert_contains(&answer.body, &["standing by"]);
    }
}

#[test]
fn a_pipeline_shows_the_first_hop_at_which_rows_go_wrong() {
    let site = Site::new();
    site.target.execute(
        "create table clean as select * from orders where id > 1; create table mart as select * from orders where id > 2",
    );
    let pipeline = |raw: &str| {
        let stage = |name, table| format!("{{name: {name}, connection: target, table: {table}}}");
        let stages = [
            stage("raw", raw),
            stage("copy", "orders"),
            stage("clean", "clean"),
            stage("mart", "mart"),
        ];
        format!(
            "pipelines: [{{name: flow, key: [id], stages: [{}]}}]",
            stages.join(", ")
        )
    };
    site.target
        .execute("create table raw as select * from orders");
    let daemon = site.configure(&[], &pipeline("raw")).start().after_runs(3);
    daemon.wait_for("pipeline_first_breached_hop pair=flow.copy.clean", 1);
    for path in ["/", "/?status=ok", "/pairs/flow.clean.mart"] {
        assert_contains(
            &page(&daemon, path),
            &[r#"Rows first go wrong at <b class="bad ink">flow.copy.clean</b>"#],
        );
    }

    site.configure(&[], &pipeline("no_such_table"));
    daemon.reload();
    assert_contains(
        &page(&daemon, "/"),
        &["or before it: flow.raw.copy has no verdict"],
    );
}

#[test]
fn the_command_on_a_page_shows_the_rows_that_the_page_keeps_back() {
    let site = Site::new();
    let set_note = |end| {
        format!(
            "update orders set note = '{} {end}' where id = 7",
            "long".repeat(30)
        )
    };
    site.source.execute(&set_note("as written"));
    site.target.execute(&set_note("overwritten"));
    let daemon = site.configure(&orders(""), "").start().after_runs(1);
    let page = page(&daemon, "/pairs/orders");
    assert_contains(&page, &["id=</span>7", r#"<code class="chip">note</code>"#]);
    assert!(!page.contains("overwritten"));

    let (_, command) = page.split_once(r#"<code id="check">rowdrift "#).unwrap();
    let (status, rows, _) = site.command(command.split_once('<').unwrap().0);
    assert_eq!(status, 1);
    assert_contains(&rows, &["id=7", "overwritten"]);
}

#[test]
fn every_page_forbids_outside_assets_and_scripts_other_than_its_own() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), "").start();
    for (path, status) in [
        ("/", 200),
        ("/pairs/orders", 200),
        ("/pairs/%3Cb%3E", 404),
        ("/?page=x", 400),
    ] {
        let answer = get(&daemon, path);
        let policy = answer.header("content-security-policy");
        assert_eq!(
            (answer.status, answer.header("cache-control")),
            (status, "no-store")
        );
        assert_contains(
            policy,
            &[
                "default-src 'none'",
                "script-src 'sha256-",
                "frame-ancestors 'none'",
            ],
        );
        assert!(!policy.contains("unsafe"), "{policy}");
    }
    assert_contains(&page(&daemon, "/pairs/%3Cb%3E"), &["no pair &lt;b&gt;"]);
}

#[test]
fn a_label_is_matched_whole_and_an_empty_target_is_worse_than_one_row() {
    let site = Site::new();
    site.target.execute("update orders set amount = 0 where id = 1; create table none as select * from orders where 0");
    let pairs = [
        pair("one_row", "orders", "labels: {team: data}"),
        pair("spaced", "orders", "labels: {team: data platform}, slo: {max_difference: 0.5%}"),
        "{name: emptied, source: {connection: source, query: select * from orders}, target: {connection: target, table: none}, \
         key: id, labels: {team: data-platform}, slo: {max_difference: 5%}}".to_owned(),
    ];
    let daemon = site.configure(&pairs, "").start().after_runs(3);
    assert_eq!(listed(&daemon, "/"), ["emptied", "one_row", "spaced"]);
    assert_eq!(listed(&daemon, "/?q=team%3Ddata"), ["one_row"]);
    assert_eq!(listed(&daemon, "/?q=team%3Ddata-*"), ["emptied"]);
    assert_eq!(
        listed(&daemon, "/?q=team%3D%22data+platform%22"),
        ["spaced"]
    );
    assert_contains(
        &page(&daemon, "/pairs/emptied"),
        &["<pre>select * from orders</pre>", "next <time"],
    );
}

#[test]
fn a_breached_pair_that_fails_is_counted_as_failing_and_its_figures_are_dated() {
    let site = Site::new();
    site.target.execute("delete from orders where id = 1");
    let daemon = site.configure(&orders(""), "").start().after_runs(1);
    site.target.execute("drop table orders");
    daemon.run("orders", "scheduled");
    for status in ["breached", "failing"] {
        assert_eq!(listed(&daemon, &format!("/?status={status}")), ["orders"]);
    }
    assert_contains(
        &page(&daemon, "/"),
        &["1 pair is failing to run", "as of <time"],
    );
    assert_contains(&page(&daemon, "/pairs/orders"), &["These figures are from"]);
}

#[test]
fn rows_that_wait_for_their_recheck_are_shown_with_when_they_count() {
    let site = Site::new();
    site.target.execute("delete from orders where id <= 7");
    let daemon = site.configure(&orders("recheck: 1d"), "").start();
    wait_until("the recheck", || {
        page(&daemon, "/pairs/orders").contains("7 seen to differ. The new ones count once")
    });
    assert_contains(
        &page(&daemon, "/pairs/orders"),
        &["In flight <b>7</b>", ">in 23h59m", "unless it arrives"],
    );
}

#[test]
fn a_long_value_is_marked_where_it_differs_also_beyond_what_is_kept() {
    let site = Site::new();
    let set_note = |middle| {
        format!(
            "update orders set note = '{0}{middle}{0}' where id = 7",
            "é".repeat(2_000)
        )
    };
    site.source.execute(&set_note("left"));
    site.target.execute(&set_note("west"));
    let daemon = site
        .configure(&orders("keep_values: true"), "")
        .start()
        .after_runs(1);
    assert_contains(
        &page(&daemon, "/pairs/orders"),
        &["<mark>lef</mark>", "<mark>wes</mark>"],
    );
}

#[test]
fn a_link_cannot_put_words_on_a_page() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), "").start();
    assert!(!page(&daemon, "/pairs/orders?done=planted&seal=0").contains("planted"));
}
