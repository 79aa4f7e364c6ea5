//! Causes in tables that are written out, and where they are shown.

use rowdrift::{CauseKind, Report};

use super::{assert_causes, diagnosed};
use crate::common::{Engine, assert_holds};
use crate::fixture::Shop;

/// So many orders, and a copy to which `damage` was done.
fn shop(rows: u32, damage: &str) -> Shop {
    let both = format!(
        "create table orders (id integer primary key, tenant text, amount decimal(12,2), note text, seen_at timestamp, updated_at timestamp);
         insert into orders with recursive g(n) as (select 1 union all select n + 1 from g where n < {rows})
         select n, 'shop-' || (n * 31 % 97), (n * 7919 % 99991) / 100.0, 'note ' || (n * n), datetime(1700000000 + n * 104729 % 999983, 'unixepoch'),
             datetime(1600000000 + n * 7919 % {rows} * 60 + 7, 'unixepoch') from g"
    );
    Shop::new(Engine::Sqlite, &both, damage)
}

impl Shop {
    fn diagnosed(&self, flags: &str) -> Report {
        diagnosed(
            &self.source,
            &self.target,
            &Vec::from_iter(flags.split_whitespace()),
        )
    }
}

const THREE_FAULTS: &str = "
    update orders set seen_at = datetime(seen_at, '-330 minutes') where id % 4 = 0;
    update orders set note = 'a' || id where id in (5, 1001, 1707);
    delete from orders where id between 1201 and 1300";

#[test]
fn several_causes_come_with_their_rows_and_the_rest_is_unexplained() {
    let report = shop(2_000, THREE_FAULTS).diagnosed("");
    let shifted = "seen_at is 5 h 30 min earlier in the target in 475 rows: a time zone?";
    let lost = "100 missing rows have id 1,201 to 1,300: a lost batch?";
    assert_causes(
        &report,
        &[("time_shift", 475, shifted), ("key_range", 100, lost)],
    );
    assert_eq!(report.causes[0].column.as_deref(), Some("seen_at"));
    assert_eq!(
        (report.unexplained_rows, report.causes[0].sampled),
        (3, false)
    );
    assert_eq!(shop(50, "").diagnosed("").causes, []);
}

#[test]
fn a_fault_that_hit_every_row_which_could_show_it_has_no_place() {
    let flags = shop(2_000, "alter table orders add paid boolean default false");
    (flags.source).execute(
        "alter table orders add paid boolean; update orders set paid = id between 500 and 900",
    );
    assert_causes(
        &flags.diagnosed(""),
        &[("constant", 401, "paid is false in the target")],
    );
    // London's summer of 2023 began on 26 March, and ended on 29 October.
    let london = shop(
        365,
        "update orders set seen_at = datetime('2022-12-31 12:00', id || ' days', (id between 85 and 301) || ' hours')",
    );
    (london.source)
        .execute("update orders set seen_at = datetime('2022-12-31 12:00', id || ' days')");
    let shifted = "is 1 h later in the target, as the clocks of Europe/London";
    assert_causes(&london.diagnosed(""), &[("time_shift", 217, shifted)]);
}

#[test]
fn a_batch_is_no_tenant_for_sparing_the_rows_without_a_value() {
    let kinds = "update orders set tenant = 'kind-' || (id * id % 1009 % 2), note = iif(id * id % 1009 % 2, note, null)";
    let shop = shop(
        2_000,
        &format!("{kinds}; update orders set note = upper(note) where id between 500 and 900"),
    );
    shop.source.execute(kinds);
    let kinds = Vec::from_iter(shop.diagnosed("").causes.iter().map(|it| it.kind));
    assert_eq!(kinds, [CauseKind::Case, CauseKind::KeyRange]);
}

#[test]
fn in_a_wide_table_each_fault_is_named_and_no_noise() {
    let each = |sql: &dyn Fn(usize) -> String| Vec::from_iter((0..120).map(sql)).join(", ");
    let both = format!(
        "create table orders (id integer primary key, {}); insert into orders
         with recursive g(n) as (select 1 union all select n + 1 from g where n < 600) select n, {} from g",
        each(&|at| format!("c{at} int")),
        each(&|at| format!("(n * n * {} + n * 7919) % 999983", 104_729 + 2 * at)),
    );
    let changes = each(&|at| {
        format!(
            "c{at} = c{at} {}",
            if at % 10 == 0 { "* 100" } else { "+ 1" }
        )
    });
    let shop = Shop::new(
        Engine::Sqlite,
        &both,
        &format!("update orders set {changes}"),
    );
    assert_causes(
        &shop.diagnosed(""),
        &[("scaled", 600, "multiplied by 100"); 12],
    );
}

#[test]
fn a_tenant_that_stopped_is_no_lost_batch() {
    let tenants = "update orders set tenant = 'shop-' || (id * id % 1009 % 6)";
    let shop = shop(
        2_000,
        &format!("{tenants}; delete from orders where tenant = 'shop-2' and id > 1500"),
    );
    shop.source.execute(tenants);
    let lost = 2_000
        - shop
            .target
            .value("select count(*) from orders")
            .parse::<u64>()
            .unwrap();
    assert_causes(
        &shop.diagnosed(""),
        &[("segment", lost, "shop-2\", and have id 1,5")],
    );
}

#[test]
fn every_report_has_the_causes_and_output_for_programs_stays_as_it_is() {
    let shop = shop(2_000, THREE_FAULTS);
    let ran = shop.diff(&[
        "--stats", "--report", "r.md", "--report", "r.html", "--report", "r.xml",
    ]);
    assert_eq!(ran.stdout.lines().count(), 7);
    for text in [
        ran.stderr,
        shop.read("r.md"),
        shop.read("r.html"),
        shop.read("r.xml"),
    ] {
        assert_holds(
            &text,
            &[
                "5 h 30 min earlier",
                "1,201 to 1,300",
                "none found for 3 rows",
            ],
        );
    }
    let pair = "pairs: [{name: orders, source: {connection: source, table: orders}, target: {connection: target, table: orders}, recheck: 0s}]";
    for printed in [shop.check(pair, "").stdout, shop.all("").stdout] {
        let mut lines = printed.lines().skip_while(|it| !it.contains("changed"));
        assert_holds(lines.nth(1).unwrap(), &["cause:", "5 h 30 min earlier"]);
    }
}

#[test]
fn a_mass_of_differences_is_sampled_and_hides_no_small_cause() {
    let damage = "update orders set amount = amount * 100; update orders set note = upper(note) where id % 997 = 0;
        delete from orders where id between 20001 and 33000";
    let report = shop(40_000, damage).diagnosed("");
    assert_causes(
        &report,
        &[
            (
                "scaled",
                27_000,
                "multiplied by 100 in the target in 27,000 rows (from a sample)",
            ),
            ("key_range", 13_000, "have id 20,001 to 33,000"),
            ("case", 27, "in 27 rows: "),
        ],
    );
    assert_eq!(
        Vec::from_iter(report.causes.iter().map(|it| it.sampled)),
        [true, true, false]
    );
}

#[test]
fn a_key_that_changed_in_a_large_table_is_no_hard_delete() {
    let report = shop(30_000, "update orders set id = -id").diagnosed("");
    assert_causes(
        &report,
        &[("key_changed", 60_000, "id is multiplied by -1")],
    );
}

#[test]
fn the_setting_that_a_cause_names_accepts_it() {
    for damage in [
        "note = upper(note)",
        "note = note || '  '",
        "amount = round(amount, 1)",
        "seen_at = substr(seen_at, 1, 16) || ':00'",
    ] {
        let shop = shop(300, &format!("update orders set {damage}"));
        let report = shop.diagnosed("");
        let (_, setting) = report.causes[0].text.split_once("add ").unwrap();
        assert_eq!(shop.diagnosed(setting).rows.different(), 0, "{setting}");
    }
}

#[test]
fn a_masked_column_s_values_stay_out_of_its_causes() {
    let shop = shop(
        2_000,
        "update orders set note = 'hunter2' where id % 50 = 0; delete from orders where tenant = 'shop-7'",
    );
    assert_causes(
        &shop.diagnosed(""),
        &[
            ("constant", 40, "\"hunter2\""),
            ("segment", 21, "tenant = \"shop-7\""),
        ],
    );
    assert_causes(
        &shop.diagnosed("--mask note --mask tenant"),
        &[
            ("constant", 40, "note is one fixed value"),
            ("segment", 21, "share one value of tenant"),
        ],
    );
}

#[test]
fn old_versions_of_rows_are_not_blamed_on_their_columns() {
    let lost_updates = "update orders set note = null, updated_at = datetime(updated_at, '-1 day') where id % 40 = 0";
    assert_causes(
        &shop(2_000, lost_updates).diagnosed(""),
        &[("stale", 50, "older version")],
    );
    let unset =
        "update orders set note = null, updated_at = '1970-01-01 00:00:00' where id % 40 = 0";
    assert_causes(
        &shop(2_000, unset).diagnosed(""),
        &[("nulled", 50, "note"), ("constant", 50, "updated_at")],
    );
    let shifted = "update orders set seen_at = datetime(seen_at, '-1 hour'), updated_at = datetime(updated_at, '-1 hour') where id % 40 = 0";
    let causes = [
        ("time_shift", 50, "updated_at"),
        ("time_shift", 50, "seen_at"),
    ];
    assert_causes(&shop(2_000, shifted).diagnosed("-t updated_at"), &causes);
    let silent = shop(
        2_000,
        "update orders set amount = amount + id where id % 40 = 0",
    );
    assert_causes(
        &silent.diagnosed("-t updated_at"),
        &[("stale", 50, "a write that does not set it")],
    );
    assert_causes(&silent.diagnosed(""), &[]);
}

#[test]
fn a_table_without_a_key_gets_the_cause_of_its_edited_rows() {
    let both = "create table orders (name text, amount decimal(9,2));
        insert into orders with recursive g(n) as (select 1 union all select n + 1 from g where n < 500) select 'n' || n, n + 0.25 from g";
    let shop = Shop::new(
        Engine::Sqlite,
        both,
        "update orders set amount = amount * 100 where rowid % 10 = 0",
    );
    assert_causes(
        &shop.diagnosed(""),
        &[("scaled", 100, "multiplied by 100 in the target in 50 rows")],
    );
}

#[test]
fn long_values_and_epochs_and_an_empty_target_have_their_causes() {
    let both = "create table orders (id int primary key, body blob, seen_at timestamp);
        insert into orders with recursive g(n) as (select 1 union all select n + 1 from g where n < 30)
        select n, cast(printf('%.*c', 70000 + n, 'x') as blob), datetime(1700000000 + n * 99991, 'unixepoch') from g";
    let damage = "update orders set body = substr(body, 1, 65535), seen_at = datetime(unixepoch(seen_at) / 1000, 'unixepoch')";
    let causes = [
        ("truncated", 30, "cut at 65,535 bytes"),
        ("scaled", 30, "1,000 times nearer to 1970"),
    ];
    assert_causes(
        &Shop::new(Engine::Sqlite, both, damage).diagnosed(""),
        &causes,
    );
    assert_causes(
        &shop(30, "delete from orders").diagnosed(""),
        &[("key_range", 30, "is missing, 30 in all")],
    );
}

#[test]
fn the_first_rows_of_a_comparison_that_stopped_form_no_stretch() {
    let shop = shop(2_000, "delete from orders where id % 10 > 0 or id < 500");
    assert_causes(&shop.diagnosed("--limit 100"), &[]);
}

#[test]
fn postcodes_that_became_numbers_have_lost_their_zeros() {
    let both = "create table orders (id int primary key, zip text); insert into orders values (1, '01067'), (2, '80331')";
    let shop = Shop::new(Engine::Sqlite, both, "update orders set zip = zip + 0");
    assert_causes(
        &shop.diagnosed(""),
        &[("spelling", 1, "zip differs only in leading zeros")],
    );
}

#[test]
fn adding_a_little_is_neither_a_factor_nor_rounding() {
    let both = "create table orders (id int primary key, small int, narrow int, cents decimal(9,2));
        insert into orders with recursive g(n) as (select 1 union all select n + 1 from g where n < 3000)
        select n, n * 7919 % 1999, 10000 + n * 7919 % 199, n * 7919 % 1999 / 100.0 from g";
    let damage = "update orders set small = small + 1, narrow = narrow + 100, cents = round(cents + 0.01, 2) where id % 7 = 0";
    assert_causes(&Shop::new(Engine::Sqlite, both, damage).diagnosed(""), &[]);
}

/// The kinds and texts of the causes, after `damage` to 2,000 rows of these `columns`, which hold these `values` of `n`.
fn causes_of(columns: &str, values: &str, damage: &str) -> Vec<String> {
    let both = format!(
        "create table orders (id integer primary key, {columns});
         insert into orders with recursive g(n) as (select 1 union all select n + 1 from g where n < 2000) select n, {values} from g"
    );
    let report = Shop::new(Engine::Sqlite, &both, damage).diagnosed("");
    (report
        .causes
        .iter()
        .map(|it| format!("{} {}", it.kind, it.text)))
    .collect()
}

#[test]
fn regular_data_gets_its_own_cause_and_no_other() {
    #[rustfmt::skip]
    let cases: [(&str, &str, &str, &[&str]); 11] = [
        ("v decimal(9,2), s text", "n * 137 / 100.0, iif(n % 5 < 3, 'paid', 's' || (n % 5))", "update orders set v = round(v)", &["rounded v is rounded to whole numbers"]),
        ("v decimal(9,2)", "n + 0.99", "update orders set v = round(v)", &["rounded v is rounded to whole numbers in 2,000"]),
        ("v text", "'a' || n", "update orders set v = upper(v); delete from orders where id between 101 and 200", &["case", "key_range 100 missing rows have id 101 to 200"]),
        ("v int", "n * 7", "update orders set v = v / 100", &["scaled v is divided by 100 in the target in 2,000"]),
        ("v int", "n * 7919 % 10", "update orders set v = id / 7 % 3 where id % 7 = 0", &[]),
        ("v int", "n * 7919 % 10", "update orders set v = 1 where id % 7 = 0", &["constant v is 1"]),
        ("v timestamp", "datetime(1700000000 + n * 7919 % 2000 * 977, 'unixepoch')", "update orders set v = datetime(v, (1 + id / 7 % 3) || ' hours') where id % 7 = 0", &[]),
        ("v bigint", "1700000000 + n * 977", "update orders set v = v + 7200", &["time_shift v is 2 h later"]),
        ("v int", "n * 1000", "update orders set v = iif(id % 80, v * 100, v / 1000) where id % 40 = 0", &["scaled", "scaled"]),
        ("v int", "n", "delete from orders where id % 3 = 0 and id between 1001 and 1300", &["key_range 100 missing rows have id 1,002 to 1,299"]),
        ("v int", "n", "delete from orders where id between 501 and 600 or id between 651 and 700", &["key_range 100 missing rows have id 501 to 600", "key_range 50 missing"]),
    ];
    for (columns, values, damage, expected) in cases {
        let causes = causes_of(columns, values, damage);
        let fits = causes
            .iter()
            .zip(expected)
            .all(|(cause, start)| cause.starts_with(start));
        assert!(
            fits && causes.len() == expected.len(),
            "{damage}: {causes:#?}"
        );
    }
}

#[test]
fn without_samples_a_cause_names_no_key_and_no_value() {
    let shop = shop(
        2_000,
        "update orders set note = 'hunter2' where id % 50 = 0; delete from orders where id between 1201 and 1220",
    );
    let causes = [
        ("constant", 40, "one fixed value"),
        ("key_range", 20, "lie in one stretch of id"),
    ];
    assert_causes(&shop.diagnosed("--samples 0"), &causes);
}
