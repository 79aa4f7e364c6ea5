//! A whole database against its copy in each warehouse.

use libtest_mimic::Trial;
use serde_json::json;

use crate::common::{Ran, rowdrift};
use crate::hosts::{self, Table};
use crate::site::{Kind, Site};

pub fn trials() -> Vec<Trial> {
    let trial = |kind: Kind| {
        let name = format!("databases::a-url-is-its-own-tables::{kind}");
        crate::trial(name, [Kind::POSTGRES, kind], move || check(kind))
    };
    Vec::from_iter(hosts::ALL.iter().map(|it| trial(Kind::Warehouse(*it))))
}

fn with(kind: Kind, tables: &[(&str, u32)]) -> Result<Site, String> {
    let site = Site::new(kind);
    for (name, value) in tables {
        let columns = [("id", "int"), ("v", "int")];
        site.create(Table::new(*name, &columns, [format!("1, {value}")]))?;
    }
    Ok(site)
}

fn check(kind: Kind) -> Result<(), String> {
    let original = with(Kind::POSTGRES, &[("kept", 1), ("changed", 1), ("lost", 1)])?;
    let copy = with(kind, &[("kept", 1), ("changed", 2), ("added", 1)])?;
    // A neighbour on the same server must not stand in for the table that the copy lacks.
    let _neighbour = with(kind, &[("lost", 1), ("kept", 2)])?;
    for (urls, missing, extra) in [
        ([original.url(), copy.url()], "lost", "added"),
        ([copy.url(), original.url()], "added", "lost"),
    ] {
        let ran = Ran::of(rowdrift().args(["diff", "--json"]).args(urls));
        let report = ran.exits(1).json();
        assert_eq!(report["missing_tables"], json!([missing]), "{report:#}");
        assert_eq!(report["extra_tables"], json!([extra]), "{report:#}");
        let tables = report["tables"].as_array().unwrap().iter();
        let outcomes = Vec::from_iter(tables.map(|it| json!([it["table"], it["outcome"]])));
        let expected = [json!(["changed", "different"]), json!(["kept", "equal"])];
        assert_eq!(outcomes, expected);
    }
    Ok(())
}
