"""pandas, Polars and Arrow tables, written as Parquet for the command to read."""

from __future__ import annotations

import sys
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
    if not (is_polars or is_pandas or hasattr(frame, "__arrow_c_stream__")):
        raise TypeError(
            f"{path.stem} is a {type(frame).__name__}, "
            "where a string or a pandas, Polars or Arrow table is needed"
        )
    try:
        if is_polars:
            frame.lazy().sink_parquet(path)
        else:
            _write_arrow(_from_pandas(frame) if is_pandas else frame, path)
    except ImportError as error:
        raise Error(
            "this table needs pyarrow, which `pip install pyarrow` adds"
        ) from error
    except Exception as error:
        raise Error(f"{path.stem}: the table cannot be read: {error}") from error


def _write_arrow(table: ArrowStream, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    batches = pa.RecordBatchReader.from_stream(table)
    with pq.ParquetWriter(path, batches.schema, compression="none") as writer:
        for batch in batches:
            writer.write_batch(batch)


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
    arrays = [_column(name, values.infer_objects()) for name, values in columns]
    return pa.table(arrays, names=[str(name) for name, _ in columns])


def _column(name: object, values: Any) -> pyarrow.Array:
    import pyarrow as pa

    if values.dtype == object:
        # Arrow would make them all like the first, so that a time lost its hours beside a date.
        kinds = {type(value) for value in values.dropna()}
        if len(kinds) > 1 and not all(issubclass(it, str) for it in kinds):
            mixed = " and ".join(sorted(kind.__name__ for kind in kinds))
            raise ValueError(f"the column {name} mixes {mixed}; give it one type")
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(f"the column {name}: {error}") from error
