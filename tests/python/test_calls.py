"""The functions, their keywords and their reports, on PostgreSQL."""

import json
import pickle
import re
from datetime import timedelta
from pathlib import Path

import pytest
import rowdrift
from rowdrift import _options
from support import run, setting

ORDERS = """
    create table orders (id int primary key, status text, amount numeric);
    insert into orders select n, 'paid', n from generate_series(1, 3000) n;
"""


@pytest.fixture
def pair(shop, copy):
    shop.run(ORDERS)
    copy.run(ORDERS)
    return shop.url, "orders", copy.url, "orders"


def test_equal_tables_pass(pair):
    report = rowdrift.assert_equal(*pair)
    assert (report.outcome, report.passed) == ("equal", True)
    assert report.rows.unchanged == 3000
    assert report.differences.to_arrow().num_rows == 0
    with pytest.raises(TypeError, match=r"report\.passed"):
        bool(report)


def test_a_report_has_the_counts_the_causes_and_every_row(pair, copy):
    copy.run("""
        update orders set amount = amount * 100 where id > 1000;
        delete from orders where id = 3;
        insert into orders values (0, null, 5)""")
    report = rowdrift.diff(*pair, key="id")
    rows, cause = report.rows, report.causes[0]
    assert (report.outcome, report.passed) == ("different", False)
    assert (rows.changed, rows.missing, rows.extra) == (2000, 1, 1)
    assert (cause.kind, cause.column, cause.rows) == ("scaled", "amount", 2000)
    assert not report.truncated
    listed = list(report.differences)
    assert sorted(int(it.key[0]) for it in listed) == [0, 3, *range(1001, 3001)]
    for at in (0, -1, 1500, slice(5, 1900, 7), slice(None, None, -3), slice(9, 2)):
        assert report.differences[at] == listed[at]
    assert list(pickle.loads(pickle.dumps(report)).differences) == listed
    table = {it["id"]: it for it in report.differences.to_arrow().to_pylist()}
    assert len(table) == len(report.differences.to_polars()) == 2002
    assert table["1001"] == {
        "kind": "changed",
        "id": "1001",
        "columns": ["amount"],
        "source.status": None,
        "target.status": None,
        "source.amount": "1001",
        "target.amount": "100100",
    }
    assert (table["3"]["kind"], table["3"]["source.status"]) == ("missing", "paid")
    printed = json.loads(run("rowdrift", "diff", *pair, "--report=-", status=1).stdout)
    assert report.to_dict()["rows"] == printed["rows"]

    few = rowdrift.diff(*pair, samples=4)
    assert (len(few.differences), few.truncated, few.rows) == (4, True, rows)
    stopped = rowdrift.diff(*pair, limit=2)
    assert (stopped.outcome, stopped.passed) == ("incomplete", False)


def test_a_report_prints_its_values_as_text_and_hides_masked_ones(pair, copy):
    copy.run("update orders set status = '<img src=x>\x1e', amount = 777 where id = 2")
    report = rowdrift.diff(*pair, mask="amount")
    assert "Different: 1 of 3,000 rows" in str(report)
    assert "&lt;img src=x&gt;" in report._repr_html_()
    assert report.differences[0].target == {
        "status": "<img src=x>\x1e",
        "amount": "***",
    }
    assert (
        "777"
        not in str(report).split("Different")[0]
        + report._repr_html_().split("</dl>")[1]
    )


def test_keywords_are_the_flags(pair, copy):
    copy.run("""
        update orders set amount = amount + 0.0000001, status = ' PAID';
        alter table orders rename amount to total""")
    report = rowdrift.diff(
        *pair,
        rename={"amount": "total"},
        tolerance={"amount": 1e-7},
        normalize={"status": ["trim", "lower"]},
        where="id <= 10",
        statement_timeout=timedelta(minutes=1),
        report=Path("report.md"),
        update_column=None,
        case_sensitive=False,
    )
    assert (report.passed, report.rows.unchanged) == (True, 10)
    assert Path("report.md").read_text().startswith("# Equal")


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("diff", _options.DatabaseOptions),
        ("reconcile", _options.ReconcileOptions),
        ("check", _options.CheckOptions),
    ],
)
def test_the_typed_keywords_keep_up_with_the_flags(command, options):
    usage = run("rowdrift", command, "--help").stdout
    flags = re.findall(r"^ +(?:-\w, )?--([a-z_-]+)(?= |$)", usage, re.MULTILINE)
    untyped = """help version stats json explain interactive exit_zero sample_exclusive_rows
        conf run config"""
    names = {flag.replace("-", "_") for flag in flags} - set(untyped.split())
    assert names == options.__annotations__.keys() - {"key"}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"key": "idd"}, "did you mean id?"),
        ({"ingore": "id"}, "did you mean ignore?"),
        ({"exit_zero": True}, "only for the command line"),
        ({"where": False}, "where: write a string"),
        ({"min_age": "soon"}, "not a length of time"),
        ({"case_sensitive": "no"}, "write true or false"),
        ({"ignore": ["status,amount"]}, '"status,amount" does not exist'),
    ],
)
def test_an_error_has_the_commands_sentence(pair, options, said):
    with pytest.raises(rowdrift.Error, match=re.escape(said)):
        rowdrift.diff(*pair, **options)


def test_a_toml_run_cannot_hide_the_verdict(pair):
    Path("runs.toml").write_text("[run.default]\nexit_zero = true")
    with pytest.raises(rowdrift.Error, match="only for the command line"):
        rowdrift.diff(*pair, conf="runs.toml")


def test_no_password_shows_in_an_error_or_a_report(pair, shop):
    password, url = setting("ROWDRIFT_TEST_PASSWORD"), shop.guarded_url
    report = rowdrift.diff(url, *pair[1:])
    assert password not in f"{report}{report.to_dict()}{report._repr_html_()}"
    for places, options in [((url, url, "orders"), {}), (pair, {"min_age": url})]:
        with pytest.raises(rowdrift.Error) as raised:
            rowdrift.diff(*places, **options)
        assert password not in str(raised.value)


def test_assert_equal_minds_a_column_that_either_side_lacks(pair, copy):
    copy.run("alter table orders add note text")
    for places in (pair, pair[2:] + pair[:2]):
        with pytest.raises(AssertionError, match="note") as raised:
            rowdrift.assert_equal(*places)
        assert raised.value.report.rows.unchanged == 3000
        rowdrift.assert_equal(*places, ignore="note")


def test_whole_databases_have_a_report_for_each_table(pair, shop, copy):
    shop.run("create table items as select 1 as id; create table lost (id int)")
    copy.run("create table items as select 2 as id; update orders set amount = 0")
    report = rowdrift.diff(shop.url, copy.url)
    assert (report.passed, report.missing_tables) == (False, ["lost"])
    assert sorted(it.key for it in report.tables["items"].differences) == [
        ("1",),
        ("2",),
    ]
    assert len(report.tables["orders"].differences.to_pandas()) == 3000
    assert "lost" in report._repr_html_()
    assert rowdrift.diff(shop.url, copy.url, cutover=True).go is False

    copy.run("create view lost as select 1 / (id - 2) as id from items")
    with pytest.raises(rowdrift.Error, match=r"lost: .*division by zero") as raised:
        rowdrift.diff(shop.url, copy.url)
    assert raised.value.report.tables["orders"].rows.changed == 3000


def test_check_passes_by_the_slo_and_still_says_that_rows_differ(pair, shop, copy):
    copy.run("delete from orders where id = 1")
    sides = {
        side: {"connection": side, "table": "orders"} for side in ("source", "target")
    }
    pairs = [
        {"name": name, **sides, "slo": {"max_difference": share}}
        for name, share in [("lenient", "1%"), ("strict", "0%")]
    ]
    connections = {"source": {"url": shop.url}, "target": {"url": copy.url}}
    config = {"connections": connections, "pairs": pairs}
    Path("rowdrift.yaml").write_text(json.dumps(config))
    lenient = rowdrift.check("rowdrift.yaml", "lenient", recheck="0s")
    assert (lenient.passed, lenient.outcome) == (True, "different")
    lenient.require()
    both = rowdrift.check(recheck="0s")
    assert [(name, it.passed) for name, it in both.tables.items()] == [
        ("strict", False),
        ("lenient", True),
    ]
    assert both.tables["strict"].differences[0].key == ("1",)
    with pytest.raises(rowdrift.Mismatch, match=r"^Breached: 1 table"):
        both.require()
