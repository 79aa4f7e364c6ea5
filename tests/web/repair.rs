//! The repair script of a pair's page.

use crate::http::{get, send};
use crate::support::*;

const DAMAGE: &str = "update orders set amount = 0 where id <= 3; delete from orders where id = 4";

#[test]
fn the_script_has_the_open_rows_as_they_are_now() {
    let site = Site::new();
    site.target.execute(DAMAGE);
    let daemon = site
        .configure(&orders("keep_values: true"), "")
        .start()
        .after_runs(1);
    let (route, accepted) = (
        "/api/v1/pairs/orders/repair",
        "/api/v1/pairs/orders/accepted",
    );
    let listed = get(&daemon, "/api/v1/pairs/orders/differences?key=1").json();
    let id = &listed["differences"][0]["id"];
    let terms = format!(r#"{{"ids": [{id}], "by": "me", "reason": "known", "for": "1d"}}"#);
    assert_eq!(send(&daemon, "POST", accepted, &[], &terms).status, 201);
    site.target.execute(
        "update orders set amount = 20 where id = 2; update orders set amount = 0 where id = 5",
    );
    site.source
        .execute("update orders set amount = 33 where id = 3");

    assert_contains(
        &get(&daemon, "/pairs/orders").body,
        &["Download the script", "pairs/orders/repair"],
    );
    assert_eq!(get(&daemon, route).status, 405);
    assert_eq!(
        send(
            &daemon,
            "POST",
            route,
            &[("sec-fetch-site", "cross-site")],
            ""
        )
        .status,
        403
    );
    let form = [
        ("accept", "text/html"),
        ("content-type", "application/x-www-form-urlencoded"),
    ];
    let script = send(&daemon, "POST", route, &form, "form=repair");
    assert_contains(script.header("content-disposition"), &["orders-repair.sql"]);
    let amounts = "select group_concat(amount) from orders where id <= 5";
    assert_eq!(site.target.value(amounts), "0,20,0,0");
    site.target.execute(&script.body);
    assert_eq!(site.target.value(amounts), "0,20,33,40,0");
}

#[test]
fn no_value_leaves_without_keep_values_or_with_a_mask() {
    let site = Site::new();
    site.target.execute(DAMAGE);
    let pairs = [
        pair("plain", "orders", ""),
        pair("masked", "orders", "keep_values: true, mask: [note]"),
    ];
    let daemon = site.configure(&pairs, "").start().after_runs(2);
    for (name, reason) in [("plain", "keep_values"), ("masked", "masks")] {
        let answer = send(
            &daemon,
            "POST",
            &format!("/api/v1/pairs/{name}/repair"),
            &[],
            "",
        );
        assert_eq!(answer.status, 409);
        assert_contains(&answer.body, &[reason]);
        let page = get(&daemon, &format!("/pairs/{name}")).body;
        assert_contains(&page, &[reason, &format!("{name} --repair-sql repair.sql")]);
        assert!(!page.contains("Download the script"));
    }
}

#[test]
fn without_a_key_a_row_that_was_edited_again_is_not_just_deleted() {
    let site = Site::new();
    let events = "create table events (who text, v int); insert into events values";
    site.source.execute(&format!("{events} ('a', 2)"));
    site.target.execute(&format!("{events} ('a', 1)"));
    let pairs = [pair("events", "events", "keep_values: true")];
    let daemon = site.configure(&pairs, "").start().after_runs(1);
    let script = || send(&daemon, "POST", "/api/v1/pairs/events/repair", &[], "").body;
    assert_contains(&script(), &["1 row to insert, 1 row to delete"]);
    site.source.execute("update events set v = 3");
    assert_contains(&script(), &["Repairs nothing", "half of an edit"]);
}
