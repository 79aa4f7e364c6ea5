"""pandas, Polars and Arrow tables."""

import tempfile
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rowdrift

NOON = datetime.fromisoformat("2024-02-29T12:00:00.000001Z")
COLUMNS = {
    "id": [1, 2],
    "large": [2**60, 2**60 + 2],
    "text": ["a", None],
    "price": [Decimal("1.10"), Decimal("2.20")],
    "at": [NOON, NOON],
    "list": [[1], [2, 3]],
}
OTHERS = {
    "large": 2**60 + 3,
    "text": "",
    "price": Decimal("2.21"),
    "at": NOON.replace(microsecond=2),
    "list": [3, 2],
}
KINDS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "reader": lambda columns: pa.table(columns).to_reader(1),
}


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_each_kind_of_table_keeps_every_value(make, tmp_path, monkeypatch):
    folder = tmp_path / "a 50%25 folder"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    rowdrift.assert_equal(pa.table(COLUMNS), make(COLUMNS), key="id")
    edited = {
        **COLUMNS,
        **{name: [COLUMNS[name][0], it] for name, it in OTHERS.items()},
    }
    for compare in (rowdrift.reconcile, rowdrift.diff):
        report = compare(make(COLUMNS), make(edited), key="id")
        assert [(it.key, it.columns) for it in report.differences] == [
            (("2",), tuple(OTHERS))
        ]
        assert str(folder) not in str(report)
    assert list(folder.iterdir()) == []


def test_an_index_counts_unless_it_only_numbers_the_rows():
    frame = pd.DataFrame({"id": [1, 2, 3], "v": [4, 5, 6]})
    rowdrift.assert_equal(frame, frame.iloc[[2, 0, 1]].set_axis([9, 4, 7]))
    rowdrift.assert_equal(frame, frame.set_index("id"))
    rowdrift.assert_equal(frame, frame.set_index("id", drop=False))
    with pytest.raises(rowdrift.Mismatch):
        rowdrift.assert_equal(frame.set_axis(list("abc")), frame.set_axis(list("abd")))


def one_column(*values, dtype=object):
    return pd.DataFrame({"id": range(len(values)), "v": pd.Series(values, dtype=dtype)})


@pytest.mark.parametrize(
    "values",
    [
        (date(2024, 2, 29), NOON),
        ([date(2024, 2, 29), NOON],),
        ({"a": date(2024, 2, 29)}, {"a": NOON}),
        ({"a": 1}, {"b": 1}),
        ([pd.Timestamp(1)],),
        (NOON.timetz(),),
        (2**53 + 1, 1.5),
        ({0, 8},),
        ("a", b"a"),
    ],
)
def test_values_that_arrow_would_change_are_refused(values):
    with pytest.raises(rowdrift.Error, match="old: .*the column v"):
        rowdrift.reconcile(one_column(*values), one_column(*values))


@pytest.mark.parametrize(
    ("one", "other", "dtype"),
    [
        (2**60 + 1, 2**60 + 2, object),
        (memoryview(b"a").cast("c"), b"b", object),
        (pd.Period("1970-02", "M"), pd.Period("1970-01-02", "D"), None),
        (pd.Interval(0, 1, "left"), pd.Interval(0, 1, "right"), None),
        (pd.Interval(0, 1, "left"), pd.Interval(0, 1, "right"), "category"),
        ({"a": [1.5, float("nan")]}, {"a": [1.5, 0]}, object),
    ],
)
def test_values_that_are_stored_alike_still_differ(one, other, dtype):
    old, new = (one_column(it, None, dtype=dtype) for it in (one, other))
    rows = rowdrift.reconcile(old, new).rows
    assert (rows.changed, rows.unchanged) == (1, 1)


def test_polars_widest_integers_are_numbers():
    wide = pl.DataFrame({"id": pl.Series([2**70], dtype=pl.Int128)})
    rowdrift.assert_equal(wide, pa.table({"id": [Decimal(2**70)]}))


def test_readers_that_were_read_are_not_equal():
    old, new = (pa.table({"id": [it]}).to_reader() for it in (1, 2))
    assert not rowdrift.reconcile(old, new).passed
    with pytest.raises(rowdrift.Error, match="read already"):
        rowdrift.assert_equal(old, new)
    empty = pa.table({"id": [1]}).slice(0, 0)
    rowdrift.assert_equal(empty, empty.to_pandas())


def test_a_name_may_hold_a_comma():
    old = pa.table({"id": [1], "a": [1], "b": [1], "a,b": [1]})
    new = pa.table({"id": [1], "a": [2], "b": [1], "a,b": [2]})
    assert rowdrift.reconcile(old, new, ignore=["a,b"]).differences[0].columns == ("a",)
    assert rowdrift.reconcile(old, new, ignore="a,b").differences[0].columns == ("a,b",)


def test_a_row_longer_than_a_read_comes_back_whole():
    old = pa.table({"kind": [1, 2], "v": ["x" * 3_000_000, "y"]})
    table = rowdrift.reconcile(old, old.slice(0, 0), key="kind").differences.to_arrow()
    assert table.sort_by("key.kind")["source.v"].to_pylist() == old["v"].to_pylist()


def test_anything_else_is_refused():
    with pytest.raises(TypeError, match="new is a list"):
        rowdrift.reconcile(pa.table(COLUMNS), [1])
