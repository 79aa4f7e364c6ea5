//! Checks, keys and partitions whose meaning lies in their details.

use super::{cutover, each, flaws};
use crate::common::{Engine, Scratch, assert_holds};
use crate::fixture::{Shop, diff};

const COLUMNS: &str = "a int, b int, e varchar(20), d boolean, t date";

/// Each line is `SOURCE => TARGET` if the target loses something, and `SOURCE == TARGET` if not. A lone
/// declaration is on both sides. `@` stands for the line's table.
fn assert_lost(engines: [Engine; 2], lines: &[&str]) {
    let schema = |side: usize| {
        let table = |(at, line): (usize, &&str)| {
            let own = line.replace(" == ", " => ");
            let own = own
                .split(" => ")
                .nth(side)
                .unwrap_or(line)
                .replace('@', &format!("t{at}"));
            // MySQL takes no bare `case` or column as a check.
            let own = match engines[side] {
                Engine::Mysql => own
                    .replace(" end)", " end = true)")
                    .replace("check (d)", "check (d = true)"),
                _ => own,
            };
            match own.starts_with("create") || own.starts_with("alter") {
                true => format!("create table t{at} ({COLUMNS}); {own};"),
                false => format!("create table t{at} ({COLUMNS}, {own});"),
            }
        };
        let parent = "create table p (a int, b int, primary key (a, b), unique (b, a), unique (a), unique (b));";
        Scratch::with(
            engines[side],
            &format!(
                "{parent} {}",
                String::from_iter(lines.iter().enumerate().map(table))
            ),
        )
    };
    let report = cutover(&schema(0), &schema(1)).exits(1).json();
    let counted = report["structure"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["counts"] == true);
    let mut found = Vec::from_iter(
        counted.map(|it| it["table"].as_str().unwrap()[1..].parse::<usize>().unwrap()),
    );
    found.sort();
    let found = Vec::from_iter(found.into_iter().map(|at| lines[at]));
    let expected = Vec::from_iter(lines.iter().copied().filter(|line| line.contains(" => ")));
    assert_eq!(found, expected, "{engines:?}: {:#}", report["structure"]);
}

const IN_ANY_ENGINE: &[&str] = &[
    "check ((e = 'paid') = (t is not null))",
    "check (case when a > 0 then b is not null else b is null end)",
    "check (case when a > 0 then b is not null else b is null end) => check (case when a > 0 then b is null else b is not null end)",
    "check (e in ('01', '02')) => check (e in ('1', '2'))",
    "check (not (a < 0))",
    "check (not (a = 0))",
    "check (a not between -90 and 90.50 or b is null)",
    "check (e not in ('x', 'y') and a in (1))",
    "check (e like 'a%' and e not like '%b' and length(trim(e)) > 0 and lower(e) = e)",
    "check (not d or (a is not null and t >= '2020-01-01'))",
    "check ((a is null) = (b is null))",
    "check (a % 2 = 0 and abs(a + b) * 2 <= coalesce(b, 10))",
    "check (case when a > 0 and b > 0 then 1 else 0 end = 1)",
    "check (a >= 0 and a <= 5) == check (5 >= a), check (a >= 0)",
    "check (a in (1, 2)) == check (a = 2 or a = 1)",
    "check (d) == check (d = true)",
    "check (a >= -100) => check (a >= 100)",
    "check (a between -90 and 90) => check (a between 90 and 90)",
    "check (a < b) => check (b < a)",
    "check (a > 0 and b > 0) => check (a > 0 or b > 0)",
    "check (a > b) => check (a > 0), check (b > 0)",
    "check (e like 'a%') => check (e not like 'a%')",
    "check (lower(e) = e) => check (upper(e) = e)",
    "check (a in (1, 2)) => check (a in (1, 2, 3))",
    "check (a is not null or b is not null) => check (a is null or b is null)",
    "check ((a is null) = (b is null)) => check ((a is null) <> (b is null))",
    "check (not d) => check (d)",
    "check ((a + b) * 2 < 9 and a - (b - 1) > 0 and -a * b < -(a + 1) and (a & 3) = 1)",
    "check (a + b * 2 < 9) == check (((a) + ((b * 2))) < (9))",
    "check (a - b - 1 < 9) == check ((a - b) - 1 < 9)",
    "check ((a + b) * 2 < 9) => check (a + b * 2 < 9)",
    "check (((a + b)) * 2 < 9) => check (a + b * 2 < 9)",
    "check (a - (b - 1) > 0) => check (a - b - 1 > 0)",
    "check (abs(a - b) < 9) => check (abs(a) - b < 9)",
    "check (coalesce(a, b) + 1 < 9) => check (coalesce(a, b + 1) < 9)",
    "check (case when d then a end < 9)",
    "check (case when d then a else b end + 1 < 9) => check (case when d then a else b + 1 end < 9)",
    "check (case when d then a else null end < 9) => check (case when d then null else a end < 9)",
    "check (nullif(a, b) > 0 and replace(e, ' ', '') = e and substr(e, 1, 2) <> 'x')",
    "check (ltrim(e) = e) => check (rtrim(e) = e)",
    "check (a <> 9007199254740993)",
    "check (b = a / 100.0 and round(a * 1.5) < 9 and a > '-5')",
    "check (substring(e, 1, 2) = 'ab' and (a | b) & 1 = 1 and length(cast(a as char(9))) > 0)",
    "check (case when e in ('a', 'b') or e like 'c%' then a not between 1 and 2 else not (a = 1) end)",
    "check (e <> 'v:1:1.10') => check (e <> 'v:1:1.1')",
    "check (d is true or a > 0)",
    "check (a > 1e-6 and a < 1e+6 and (not coalesce(d, false) or b > 0))",
    "check (d is not true or a > 0) == check (not d or d is null or a > 0)",
    "check (d is true or a > 0) => check (d = true or a > 0)",
    "check (e in ('1.0', '1.1')) => check (e in ('1', '1.10'))",
    "check (t >= cast('2020-01-01' as date))",
    "check (a <> 9007199254740993) => check (a <> 9007199254740992)",
    "foreign key (a, b) references p (a, b) == foreign key (b, a) references p (b, a)",
    "foreign key (a, b) references p (a, b) => foreign key (b, a) references p (a, b)",
    "foreign key (a) references p (a) => foreign key (a) references p (b)",
    "unique (a, b) => unique (a, b, t)",
];

#[test]
fn in_sqlite() {
    let caseless = "create unique index i on @ (e collate nocase) => unique (e)";
    let deferred = "c int references p (a) deferrable initially deferred => c int references p (a) not deferrable initially deferred";
    assert_lost(
        [Engine::Sqlite; 2],
        &[IN_ANY_ENGINE, &[caseless, deferred]].concat(),
    );
}

#[test]
#[ignore = "needs PostgreSQL and MySQL"]
fn between_engines() {
    for engines in [
        [Engine::Postgres, Engine::Mysql],
        [Engine::Mysql, Engine::Sqlite],
        [Engine::Sqlite, Engine::Postgres],
    ] {
        assert_lost(engines, IN_ANY_ENGINE);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MySQL"]
fn a_port_to_postgres_must_mean_the_same_in_its_own_words() {
    assert_lost(
        [Engine::Mysql, Engine::Postgres],
        &[
            "check (a / b <= 1) => check (a / b <= 1)",
            "check (a / b <= 1) == check (a::numeric / b <= 1)",
            "check (mod(a, 2) = 0)",
            r"check (e not like '%\n%') == check (e not like E'%\n%')",
            r"check (e not like '%\n%') => check (e not like '%n%')",
            "check (a ^ b > 0) => check (a ^ b > 0)",
            "s datetime(6), check (s > '2020-01-01 00:00:00.000000') == s timestamp, check (s > '2020-01-01')",
            "check (a div b <= 1) == check (a / b <= 1)",
            "check ((a is null) + (b is null) = 1) == check ((a is null)::int + (b is null)::int = 1)",
            "check ((a is null) xor (b is null)) == check ((a is null) <> (b is null))",
            "s datetime, check (date(s) <= t) == s timestamp, check (date(s) <= t)",
            "year int, check (year(t) = year) == year int, check (extract(year from t) = year)",
        ],
    );
    assert_lost(
        [Engine::Sqlite, Engine::Postgres],
        &[
            "create unique index i on @ (lower(e || ' ' || e))",
            "check (e like 'a%' escape '\\') == check (e like 'a%')",
            "j json, check (j is null or json_valid(j)) == j jsonb",
            "j json, check (j is null or json_valid(j) and json_type(j) = 'object') => j jsonb",
            "check (e in (\"x\", \"y\")) == check (e in ('x', 'y'))",
            "create unique index k on @ (a) where d = 't'",
            "check (instr(e, '.') > 0) == check (position('.' in e) > 0)",
            "desc text, check (length(desc) > 0) == \"desc\" text, check (length(\"desc\") > 0)",
            "check (a / 100.0 < 1) => check (a / 100 < 1)",
        ],
    );
}

#[test]
fn a_deep_or_long_check_is_compared_as_it_is_written() {
    let nested = |last| {
        format!(
            "check ({}a{} in (1, {last}))",
            "(".repeat(40),
            " in (1, 2))".repeat(40)
        )
    };
    let long = |last| format!("check ({}{last} > 0)", "a + ".repeat(900));
    let lines = [
        nested(2),
        long(1),
        format!("{} => {}", nested(2), nested(3)),
        format!("{} => {}", long(1), long(2)),
    ];
    assert_lost([Engine::Sqlite; 2], &lines.each_ref().map(String::as_str));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn in_postgres() {
    assert_lost(
        [Engine::Postgres; 2],
        &[
            "create unique index on @ (lower(e), a) where not d",
            "create unique index on @ (e) where a is null => create unique index on @ (e) where a is not null",
            "create unique index on @ (e) where not d => create unique index on @ (e) where d",
            "create unique index on @ (lower(e)) => create unique index on @ (trim(e))",
            "create unique index on @ (lower(e)) => unique (e)",
            "unique nulls not distinct (a) => unique (a)",
            "foreign key (a, b) references p match full",
            "foreign key (a, b) references p match full => foreign key (a, b) references p",
            "foreign key (a, b) references p == foreign key (a, b) references p match full",
            "foreign key (a) references p (a) match full == foreign key (a) references p (a)",
            "create extension citext; alter table @ alter e type citext, add unique (e) => alter table @ alter e type text, add unique (e)",
            "foreign key (a, b) references p on delete set null (b) => foreign key (a, b) references p on delete set null",
            "foreign key (a, b) references p on delete set null (b) => foreign key (a, b) references p on delete set null (a)",
            "foreign key (a, b) references p on delete set null (b, a) == foreign key (a, b) references p on delete set null",
            "foreign key (a, b) references p initially deferred => foreign key (a, b) references p deferrable",
            "foreign key (a, b) references p deferrable == foreign key (a, b) references p initially deferred",
            "unique (a) deferrable, primary key (b) initially deferred",
            "unique (a) deferrable => unique (a)",
            "primary key (a) initially deferred => primary key (a)",
            "n numeric, check (n::int > 0) => n numeric, check (n > 0)",
            "n numeric, check (n::numeric(5, 1) > 0) => n numeric, check (n::numeric(5, 2) > 0)",
            "n numeric, check (n > a + 1) == n numeric, check (n > a::numeric + 1)",
            "check (a::numeric / b > 1) => check (a / b > 1)",
            "check (e::int > 9) => check (e > '9')",
            "check ((a + 0.5)::int > 1) => check (a + 0.5::int > 1)",
            "s timestamp, check (s::date > t) => s timestamp, check (s > t)",
            "check ((a + b)::numeric / 3 > 1) => check ((a + b) / 3 > 1)",
            "check (a * 100.0 / b < 50) => check (a * 100 / b < 50)",
            "j jsonb, check ((j ->> 'k')::numeric > 9) => j jsonb, check (j ->> 'k' > '9')",
            "j json, check (jsonb_typeof(j::jsonb) = 'object') == j jsonb, check (jsonb_typeof(j) = 'object')",
            "n int, check ((a + b) % n = 0) == n bigint, check ((a + b) % n = 0)",
            "check (t <= now()::date) == check (t <= current_date)",
            "check (t <= current_date) => check (t <= now())",
            "check (substring(e from 1 for 2) = 'ab') == check (substr(e, 1, 2) = 'ab')",
            "check (position('a' in e) > 0) => check (position(e in 'a') > 0)",
            "unique (e) => create unique index on @ (nullif(e, ''))",
            "unique (e) == create unique index on @ (lower(e) desc)",
            "alter table @ add f text; create unique index on @ (lower(e), f) => create extension citext; alter table @ add f citext, add unique (e, f)",
            "alter table @ add f text; create unique index on @ (e, lower(f)) == alter table @ add f citext, add unique (e, f)",
            "create sequence ab; alter table @ alter a set default nextval('a' || 'b')",
            "check (e ~* 'a') => check (e ~ 'a')",
            "check (a <> all(array[1, 2])) => check (a <> any(array[1, 2]))",
            "l int[], check (a = all(l)) => l int[], check (a = any(l))",
            "create unique index on @ (a) where d is not true => create unique index on @ (a) where not d",
            "alter table @ add unique (a); alter table @ add unique (a) deferrable",
            "foreign key (a, b) references p initially deferred => foreign key (a, b) references p on delete restrict initially deferred",
            "foreign key (a, b) references p == foreign key (a, b) references p on delete restrict",
            "check (md5(e) <> '') => check (reverse(e) <> '')",
            "r int4range, exclude using gist (r with &&)",
            "r int4range, exclude using gist (r with &&) where (not d) => r int4range, exclude using gist (r with &&) where (d)",
            "check (extract(day from t) = 1) => check (extract(month from t) = 1)",
            "check (a > all(array[1, 2])) => check (a > any(array[1, 2]))",
            "check (a is distinct from b) => check (a <> b)",
            "r int4range, exclude using gist (r with &&) => r int4range, exclude using gist (r with =)",
        ],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_partition_s_own_constraints_and_an_empty_partition_count() {
    let both = "create table p (id int primary key);
        create table t (id int not null, day int, p int references p, q int) partition by range (day);
        create table t1 partition of t (primary key (id), foreign key (q) references p) for values from (0) to (10);
        create table t2 partition of t for values from (10) to (20)";
    let damaged = |damage| Shop::new(Engine::Postgres, both, damage);
    damaged("alter table t1 rename to first")
        .all("--cutover")
        .exits(0);
    for (damage, named) in [
        (
            "alter table t1 drop constraint t1_pkey, drop constraint t1_q_fkey",
            &[
                "t1, the target lacks the primary key",
                "t1, the target lacks the foreign key",
            ][..],
        ),
        (
            "alter table t2 disable trigger all",
            &["the target lacks the foreign key from (p)"],
        ),
        (
            "drop table t2",
            &["lacks the partition t2 (FOR VALUES FROM (10) TO (20))"],
        ),
    ] {
        let report = damaged(damage).all("--cutover --json").exits(1).json();
        let texts = each(&report["structure"], "text");
        assert_eq!(texts.len(), named.len(), "{texts:?}");
        assert_holds(&texts.join("\n"), named);
    }
    damaged("drop table t2; create table t3 partition of t for values from (20) to (30)")
        .all("--cutover")
        .exits(1);
    damaged("drop table t2; create table rest partition of t default")
        .all("--cutover")
        .exits(0);
    let unfinished = damaged(
        "alter table t alter day set not null; alter table only t add primary key (day, id)",
    );
    unfinished
        .source
        .execute("alter table t1 drop constraint t1_pkey; alter table t add primary key (day, id)");
    assert_eq!(
        flaws(&unfinished.all("--cutover --json").exits(1).json()),
        ["primary_key t"]
    );
    let plain = "drop table t; create table t (id int primary key, day int, p int references p, q int references p)";
    damaged(plain).all("--cutover").exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sentinel_row_is_no_loss_and_a_masked_number_is_not_shown() {
    let both = "create table t (id serial primary key); insert into t values (default), (default), (987654)";
    let shop = Shop::new(Engine::Postgres, both, "select 1");
    shop.all("--cutover").exits(0);
    shop.target.execute("select setval('t_id_seq', 1)");
    let ran = diff(&[
        shop.source.url(),
        shop.target.url(),
        "--cutover",
        "--json",
        "--mask=id",
    ])
    .exits(1);
    assert_eq!(flaws(&ran.json()), ["sequence_behind t"]);
    assert!(!ran.stdout.contains("987654"));
    shop.source.execute("select setval('t_id_seq', 1)");
    shop.all("--cutover").exits(1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sequence_that_others_may_draw_from_must_be_as_far_as_the_source_s() {
    let both = "create sequence shared; create table t (id int default nextval('shared'));
        create table u (id bigint); create sequence tens owned by u.id; alter table u alter id set default nextval('tens') * 10;
        create table v (id serial)";
    let shop = Shop::new(Engine::Postgres, both, "select 1");
    shop.source
        .execute("select nextval('shared'), nextval('tens'), nextval('v_id_seq')");
    let report = shop.all("--cutover --json").exits(1).json();
    assert_eq!(
        flaws(&report),
        [
            "sequence_behind shared",
            "sequence_behind tens",
            "default t",
            "default v"
        ]
    );
}

#[test]
#[ignore = "needs MySQL"]
fn mysql_s_last_partition_counts() {
    let both = "create table t (y int) partition by range (y) (partition p0 values less than (2021), partition p1 values less than (2022))";
    let damaged = |damage| Shop::new(Engine::Mysql, both, damage).all("--cutover --json");
    assert_eq!(
        flaws(&damaged("alter table t drop partition p1").exits(1).json()),
        ["partition t"]
    );
    damaged(
        "alter table t reorganize partition p1 into (partition rest values less than maxvalue)",
    )
    .exits(0);
    damaged("alter table t remove partitioning").exits(0);
}
