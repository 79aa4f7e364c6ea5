//! Which types are narrower, as the engines' own catalogs spell them.

use super::{cutover, each};
use crate::common::{Engine, Scratch};

/// Each line is `SOURCE > TARGET` if the target is narrower, and `SOURCE = TARGET` if not.
fn assert_narrower([source, target]: [Engine; 2], lines: &str) {
    let lines = Vec::from_iter(lines.trim().split(['\n', ';']).map(str::trim));
    let table = |engine, side: usize| {
        let types = lines
            .iter()
            .map(|line| line.split(['>', '=']).nth(side).unwrap());
        let columns = String::from_iter(
            types
                .enumerate()
                .map(|(at, name)| format!(", c{at} {name}")),
        );
        let enums = match engine {
            Engine::Postgres => {
                "create type ab as enum ('a', 'b''s'); create type a as enum ('a');"
            }
            _ => "",
        };
        Scratch::with(
            engine,
            &format!("{enums} create table t (id int primary key{columns})"),
        )
    };
    let report = cutover(&table(source, 0), &table(target, 1))
        .exits(1)
        .json();
    let line = |text: &&str| {
        lines[text[1..]
            .split(' ')
            .next()
            .unwrap()
            .parse::<usize>()
            .unwrap()]
    };
    let found = Vec::from_iter(each(&report["structure"], "text").iter().map(line));
    let expected = Vec::from_iter(lines.iter().copied().filter(|line| line.contains('>')));
    assert_eq!(
        found, expected,
        "{source} to {target}: {:#}",
        report["not_compared"]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn within_postgres() {
    assert_narrower(
        [Engine::Postgres; 2],
        "bigint > int; int > smallint; int = bigint; bigint > numeric(18); bigint = numeric(19); bigint > float8; int = float8
         numeric(9,2) > numeric(9,1); numeric(9,2) > numeric(9,3); numeric(9,2) = numeric(10,3); numeric > numeric(38,9); numeric(5,2) > real
         float8 > real; real = float8; float8 > numeric(20,5); float8 = numeric; smallint > boolean
         text > varchar(70000); varchar(9) > varchar(8); varchar(9) = text; varchar(9) > char(3); text > uuid; text > int; text > ab; ab > a; a = ab; ab = text
         timestamp > timestamp(3); timestamp(3) = timestamptz; timestamp > date; date = timestamp; time > time(0)
         uuid > varchar(5); jsonb > varchar(5); bigint > varchar(3); bigint = varchar(20); timestamp > varchar(10)
         bigint[] > int[]; varchar(9)[] > varchar(3)[]; int[] = bigint[]; json = jsonb",
    );
}

#[test]
#[ignore = "needs MySQL"]
fn within_mysql() {
    assert_narrower(
        [Engine::Mysql; 2],
        "int unsigned > int; int > int unsigned; int unsigned = bigint; int > mediumint; int(11) = int(3); tinyint > boolean; bit(9) > bit(8)
         longtext > mediumtext; mediumtext > text; text > tinytext; text > varchar(999); varchar(999) = text; longblob > blob; varbinary(9) > varbinary(8)
         text > text character set utf8mb3; text character set latin1 = text; text character set latin1 > text character set ascii
         enum('a','b') > enum('a'); enum('a') = enum('b','a'); set('a','b') > set('b'); set('a','b') > enum('a','b'); enum('abc') > char(2)
         datetime(6) > datetime; datetime > timestamp null; timestamp null = datetime",
    );
}

#[test]
#[ignore = "needs PostgreSQL and MySQL"]
fn between_engines() {
    assert_narrower(
        [Engine::Mysql, Engine::Postgres],
        "int unsigned > int; bigint unsigned > bigint; bigint unsigned = numeric(20); tinyint unsigned = smallint; boolean = boolean; tinyint > boolean
         year = smallint; bit(1) = boolean; longtext = text; text > varchar(999); longblob = bytea; char(36) = uuid; json = jsonb
         enum('a','b''s') = ab; enum('a','b''s') > a; datetime = timestamp(0); datetime(6) > timestamp(3); decimal(9,2) > float8",
    );
    assert_narrower(
        [Engine::Postgres, Engine::Mysql],
        "text = text; text > varchar(255); bytea = blob; text = text character set utf8mb3; text > text character set latin1; boolean = boolean
         numeric = decimal(38,9); numeric > decimal(10,2); numeric > decimal(65); timestamp = datetime; timestamp(6) > datetime; uuid = char(36)
         uuid > char(10); uuid = binary(16); text > enum('a'); varchar(50) > date; date > year; jsonb = json",
    );
    assert_narrower(
        [Engine::Sqlite, Engine::Postgres],
        "integer = int; integer > smallint; bigint > int; int8 > int; real > real; nvarchar(9) > varchar(8); text = timestamp; datetime = timestamp; numeric = float8",
    );
    assert_narrower(
        [Engine::Postgres, Engine::Sqlite],
        "bigint = int; text = varchar(3); numeric(15,2) = numeric; numeric(18,2) > numeric(18,2); numeric = text; bigint > real; timestamp(6) = datetime",
    );
}
