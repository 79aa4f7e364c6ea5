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


def test_a_column_of_mixed_types_is_refused():
    frame = pd.DataFrame({"id": [1, 2], "at": [date(2024, 2, 29), NOON]})
    with pytest.raises(rowdrift.Error, match="old: .*at mixes date and datetime"):
        rowdrift.reconcile(frame, frame)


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
