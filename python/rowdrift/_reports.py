"""What a comparison found. The fields are those of the JSON report."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NoReturn, TypeVar

from ._differences import Differences, Spool
from ._errors import Mismatch

__tracebackhide__ = True

Outcome = Literal["equal", "different", "incomplete"]
Json = Mapping[str, Any]


@dataclass(frozen=True)
class RowCounts:
    """`missing` rows are only in the source, and `extra` rows only in the target."""

    source: int
    target: int
    unchanged: int
    changed: int
    missing: int
    extra: int
    in_flight: int
    unverified: int

    @property
    def different(self) -> int:
        """Changed, missing and extra rows together."""
        return self.changed + self.missing + self.extra


@dataclass(frozen=True)
class Cause:
    """A reason why rows differ. If it is `sampled`, `rows` is an estimate."""

    kind: str
    column: str | None
    rows: int
    sampled: bool
    text: str


@dataclass(frozen=True)
class ColumnCounts:
    """One column, in the rows that both sides have. Only `reconcile` gives the last three."""

    name: str
    matching: int
    mismatching: int
    null_in_source: int | None
    null_in_target: int | None
    largest_gap: str | None


_Record = TypeVar("_Record", RowCounts, Cause, ColumnCounts)


def _record(kind: type[_Record], given: Json) -> _Record:
    values: list[Any] = [given.get(field.name) for field in fields(kind)]
    return kind(*values)


class _Answer:
    def __init__(self, document: Json, shown: Json, passed: bool) -> None:
        self._document, self._text, self._html = document, shown["text"], shown["html"]
        self.outcome: Outcome = document["outcome"]
        self.passed = passed
        """Whether the command would exit with 0: equal, within the SLO, or "go"."""

    def to_dict(self) -> dict[str, Any]:
        """The JSON report, which holds only samples of the differing rows."""
        return copy.deepcopy(dict(self._document))

    def __repr__(self) -> str:
        return str(self._text).strip()

    def _repr_html_(self) -> str:
        return str(self._html)

    def __bool__(self) -> NoReturn:
        # `assert diff(...)` and `if diff(...)` read as opposites, and one would be silently wrong.
        raise TypeError(
            "a report is neither true nor false; use report.passed or report.require()"
        )


class Report(_Answer):
    """The result for one pair of tables."""

    def __init__(
        self, document: Json, shown: Json, passed: bool, spool: Spool | None
    ) -> None:
        super().__init__(document, shown, passed)
        self.key: list[str] = document["key"]
        self.rows = _record(RowCounts, document["rows"])
        self.difference_ratio: float = document["difference_ratio"]
        self.causes = [_record(Cause, it) for it in document["causes"]]
        self.unexplained_rows: int = document["unexplained_rows"]
        self.columns = [_record(ColumnCounts, it) for it in document["columns"]]
        self.absent_columns: list[str] = document["absent_columns"]
        self.added_columns: list[str] = document.get("added_columns", [])
        self.retyped_columns: list[Json] = document.get("retyped_columns", [])
        self.window: Json = document["window"]
        self.notes: list[str] = document["notes"]
        self.cost: Json = document["cost"]
        self.error: str | None = document.get("error")
        """Why this table, as one of many, could not be compared."""
        self.reasons: list[str] = document.get("reasons", [])
        """Why this table, as one of many, does not pass; for `check`, the breaches."""
        spool = None if self.error else spool
        self.differences = Differences(document, spool, document.get("table", ""))
        """Every differing row, unless `samples` was given."""
        self.truncated: bool = spool is None and document["truncated"]
        """Whether more rows differ than `differences` holds."""

    def require(self) -> None:
        """Raises `Mismatch`, whose message is the report, unless it has passed."""
        if not self.passed:
            raise mismatch(self)


class DatabaseReport(_Answer):
    """The result for two whole databases, for a cut-over, or for the pairs of `check`."""

    def __init__(
        self, messages: Sequence[Json], passed: bool, spool: Spool | None
    ) -> None:
        *tables, whole = messages
        document = json.loads(whole["whole"])
        super().__init__(document, whole, passed)
        self.verdict: str = document["verdict"]
        """In one sentence."""
        self.go: bool | None = document["go"]
        self.tables = {
            table["table"]: Report(table, shown, table["passed"], spool)
            for table, shown in zip(document["tables"], tables, strict=True)
        }
        """By the table's or the pair's name, the worst first."""
        self.missing_tables: list[str] = document["missing_tables"]
        self.extra_tables: list[str] = document["extra_tables"]
        self.not_compared: list[Json] = document["not_compared"]
        self.structure: list[Json] = document["structure"]

    def require(self) -> None:
        """Raises `Mismatch`, whose message is the report, unless it has passed."""
        if not self.passed:
            raise mismatch(self)


def mismatch(report: Report | DatabaseReport, lead: str = "") -> Mismatch:
    # The first line is all that a test runner's summary shows.
    lines = str(report).splitlines()
    words = ("Different: ", "Incomplete: ", "Breached: ", "No go: ")
    lead = lead or next((it for it in reversed(lines) if it.startswith(words)), "")
    error = Mismatch(f"{lead}\n\n{report}".strip())
    error.report = report
    return error
