"""The differing rows of a run, which wait in a temporary file until they are read."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import IO, TYPE_CHECKING, Any, Literal, overload

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

_BYTES_READ = 1 << 20
_ROWS_IN_BATCH = 10_000


@dataclass(frozen=True, slots=True)
class Difference:
    """One differing row. Values are spelt as in reports, and NULL is None."""

    kind: Literal["changed", "missing", "extra"]
    key: tuple[str | None, ...]
    columns: tuple[str, ...]
    """The columns that differ in a changed row."""
    source: Mapping[str, str | None] | None
    """The values that differ, or all outside the key if the other side lacks the row."""
    target: Mapping[str, str | None] | None


def difference(fields: Mapping[str, Any]) -> Difference:
    key, columns = tuple(fields["key"]), tuple(fields.get("columns", ()))
    return Difference(
        fields["kind"], key, columns, fields.get("source"), fields.get("target")
    )


def parse(line: bytes) -> Difference:
    return difference(json.loads(line.partition(b"\t")[2]))


class Spool:
    """Lines of a table's name and a differing row, both as JSON, with a tab between."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        weakref.finalize(self, file.close)

    def lines(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """The whole lines that are there by now, without their line breaks."""
        size = _BYTES_READ
        while start != end:
            wanted = size if end is None else min(size, end - start)
            # The command writes at the file's own position, so that must not move.
            block = os.pread(self.file.fileno(), wanted, start)
            *lines, rest = block.split(b"\n")
            yield from lines
            if len(block) < size:
                return
            start += len(block) - len(rest)
            size = _BYTES_READ if lines else 2 * size

    @cached_property
    def stretches(self) -> dict[str, list[list[int]]]:
        """For each table, where its lines start and end, and how many lie between."""
        found: dict[bytes, list[list[int]]] = {}
        at = 0
        for line in self.lines():
            own = found.setdefault(line[: line.index(b"\t")], [])
            if not own or own[-1][1] != at or at - own[-1][0] > _BYTES_READ // 16:
                own.append([at, at, 0])
            at += len(line) + 1
            own[-1][1:] = at, own[-1][2] + 1
        return {json.loads(name): own for name, own in found.items()}


class Differences(Sequence[Difference]):
    """The differing rows of one pair of tables, in no particular order."""

    def __init__(
        self, report: Mapping[str, Any], spool: Spool | None, table: str
    ) -> None:
        self._report, self._spool, self._table = report, spool, table

    def __len__(self) -> int:
        if self._spool is None:
            return len(self._report["differences"])
        return sum(rows for _, _, rows in self._spool.stretches.get(self._table, ()))

    def __iter__(self) -> Iterator[Difference]:
        return self._from(0)

    def _from(self, skipped: int) -> Iterator[Difference]:
        if self._spool is None:
            yield from map(difference, self._report["differences"][skipped:])
            return
        for start, end, rows in self._spool.stretches.get(self._table, ()):
            if skipped < rows:
                lines = self._spool.lines(start, end)
                yield from map(parse, islice(lines, skipped, None))
            skipped = max(skipped - rows, 0)

    @overload
    def __getitem__(self, at: int) -> Difference: ...
    @overload
    def __getitem__(self, at: slice) -> list[Difference]: ...
    def __getitem__(self, at: int | slice) -> Difference | list[Difference]:
        wanted = range(len(self))[at]
        if isinstance(wanted, int):
            return next(self._from(wanted))
        if wanted.step < 0:
            return (
                self[wanted[-1] : wanted[0] + 1 : -wanted.step][::-1] if wanted else []
            )
        return list(
            islice(islice(self._from(wanted.start), 0, None, wanted.step), len(wanted))
        )

    def __repr__(self) -> str:
        return f"<{len(self):,} differences>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The file cannot go to another process, so its rows do.
        rows = [{it: getattr(row, it) for it in row.__slots__} for row in self]
        return Differences, ({**self._report, "differences": rows}, None, self._table)

    def to_arrow(self) -> pyarrow.Table:
        """A row for each: `kind`, the key, `columns`, then `source.NAME` and `target.NAME`.

        In a changed row, only the columns that differ have values.
        """
        import pyarrow as pa

        compared = [column["name"] for column in self._report["columns"]]
        values = [(side, it) for it in compared for side in ("source", "target")]
        others = ["columns", *(f"{side}.{name}" for side, name in values)]
        key = self._report["key"]
        key = [f"key.{it}" if it == "kind" or it in others else it for it in key]
        text = pa.large_string()
        schema = pa.schema(
            (name, pa.list_(pa.string()) if name == "columns" else text)
            for name in ["kind", *key, *others]
        )
        batches, rest = [], iter(self)
        while rows := list(islice(rest, _ROWS_IN_BATCH)):
            cells = [
                [row.kind for row in rows],
                *zip(*(row.key for row in rows), strict=True),
                [row.columns for row in rows],
                *(
                    [(getattr(row, side) or {}).get(name) for row in rows]
                    for side, name in values
                ),
            ]
            batches.append(pa.record_batch(cells, schema=schema))
        return pa.Table.from_batches(batches, schema)

    def to_pandas(self) -> pandas.DataFrame:
        """As `to_arrow`."""
        frame: pandas.DataFrame = self.to_arrow().to_pandas()
        return frame

    def to_polars(self) -> polars.DataFrame:
        """As `to_arrow`."""
        import polars as pl

        return pl.DataFrame(self.to_arrow())
