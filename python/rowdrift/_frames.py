"""pandas, Polars and Arrow tables, written as Parquet for the command to read."""

from __future__ import annotations

import sys
from collections.abc import Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from ._errors import Error

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

__tracebackhide__ = True


class ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


Frame: TypeAlias = "ArrowStream | pandas.DataFrame | polars.LazyFrame"


def _is(value: object, module: str, name: str) -> bool:
    """Imports nothing: a value of a library's type means that the library is loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def write(frame: Any, path: Path) -> None:
    is_polars = _is(frame, "polars", "DataFrame") or _is(frame, "polars", "LazyFrame")
    is_pandas = _is(frame, "pandas", "DataFrame")
    is_arrow = hasattr(frame, "__arrow_c_stream__") and not _is(
        frame, "pandas", "Series"
    )
    if not (is_polars or is_pandas or is_arrow):
        raise TypeError(
            f"{path.stem} is a {type(frame).__name__}, "
            "where a string or a pandas, Polars or Arrow table is needed"
        )
    try:
        if is_polars:
            _write_polars(frame, path)
        else:
            _write_arrow(_from_pandas(frame) if is_pandas else frame, path)
    except ImportError as error:
        raise Error(
            "this table needs pyarrow, which `pip install pyarrow` adds"
        ) from error
    except Exception as error:
        raise Error(f"{path.stem}: the table cannot be read: {error}") from error


def _write_polars(frame: polars.DataFrame | polars.LazyFrame, path: Path) -> None:
    import polars as pl

    # Parquet has no type for these.
    wide = [it for it, kind in frame.collect_schema().items() if "Int128" in str(kind)]
    frame.lazy().cast(dict.fromkeys(wide, pl.Decimal(38, 0))).sink_parquet(path)


def _write_arrow(table: ArrowStream, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    batches = pa.RecordBatchReader.from_stream(table)
    for field in batches.schema:
        if "extension<pandas." in str(field.type):
            raise ValueError(
                f"the column {field.name} is {field.type}; pass the pandas frame"
            )
    with pq.ParquetWriter(path, batches.schema, compression="none") as writer:
        batch = None
        for batch in batches:
            writer.write_batch(batch)
    # Two readers that were read before would be equal.
    if batch is None and not isinstance(table, Sized):
        raise ValueError("the reader gives no batch, and may have been read already")


def _from_pandas(frame: pandas.DataFrame) -> pyarrow.Table:
    import pandas as pd
    import pyarrow as pa

    index = frame.index
    columns: list[tuple[object, Any]] = list(frame.items())
    for at, name in enumerate(index.names):
        level = index.get_level_values(at)
        if name is not None:
            # `set_index(drop=False)` leaves the same values twice.
            if not (name in frame.columns and level.equals(pd.Index(frame[name]))):
                columns.append((name, level))
        # Integers without a name only number the rows. Dates or labels are data.
        elif index.nlevels > 1 or (len(level) and level.dtype.kind not in "iu"):
            columns.append((f"level_{at}" if index.nlevels > 1 else "index", level))
    arrays = [_column(name, values) for name, values in columns]
    return pa.table(arrays, names=[str(name) for name, _ in columns])


def _column(name: object, values: Any) -> pyarrow.Array:
    import pandas as pd
    import pyarrow as pa

    # Arrow would keep only the numbers behind these, without their unit or their ends.
    kind = getattr(values.dtype, "categories", values).dtype
    if isinstance(kind, pd.PeriodDtype | pd.IntervalDtype):
        values = values.astype(object).map(str, na_action="ignore")
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise ValueError(f"the column {name}: {error}") from error
    # Arrow guesses one type for Python's objects, and so cuts a time that stands beside a date.
    is_guessed = kind == object and not pa.types.is_string(array.type)
    if is_guessed and not all(map(_is_kept, values, array.to_pylist())):
        raise ValueError(
            f"the column {name} has values that do not fit {array.type}; "
            "give it a dtype, map it to text with str or json.dumps, or drop it"
        )
    return array


def _is_kept(value: Any, converted: Any) -> bool:
    import pandas as pd

    if isinstance(converted, list):
        is_ordered = not isinstance(value, set | frozenset)
        return is_ordered and all(map(_is_kept, value, converted))
    if isinstance(converted, bytes):
        return not isinstance(value, str) and bytes(value) == converted
    if isinstance(converted, dict):
        return value.keys() == converted.keys() and all(
            _is_kept(value[it], converted[it]) for it in converted
        )
    return bool(pd.isna(value) if pd.isna(converted) else value == converted)
