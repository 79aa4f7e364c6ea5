"""The functions that start a comparison."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _frames
from ._differences import Difference, parse
from ._engine import Engine
from ._errors import Error
from ._reports import DatabaseReport, Report, mismatch

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from . import _options
    from ._frames import Frame
    from ._options import CheckOptions, DatabaseOptions, DiffOptions, ReconcileOptions

# pytest would print these frames' arguments, which hold passwords.
__tracebackhide__ = True

_SECONDS_BETWEEN_LOOKS = 0.05
_ROWS_IN_ASSERTION = 10


class _Run:
    """A run of the command, with the files that were written for it."""

    def __init__(
        self, command: str, places: Sequence[object], options: Mapping[str, object]
    ) -> None:
        is_word = [isinstance(it, str | os.PathLike) for it in places]
        if command == "check" and not all(is_word):
            raise TypeError("give each pair's name as an argument of its own")
        if command == "diff" and sorted(is_word) == [False, True]:
            raise TypeError("diff needs a URL and a table here; reconcile takes a path")
        self._folder: Path | None = None
        self._lists_all = options.get("samples") is None
        with ExitStack() as self._undo:
            words = [
                word
                for at, place in enumerate(places)
                for word in self._words(command, place, is_first=at == 0)
            ]
            self.engine = Engine(command, words, options, self._folder)
            self._undo.callback(self.engine.close)
            # A run that nobody holds any more is stopped too.
            self.close = weakref.finalize(self, self._undo.pop_all().close)

    def _words(self, command: str, place: object, is_first: bool) -> list[str]:
        if isinstance(place, str | os.PathLike):
            return [os.fspath(place)]
        if self._folder is None:
            folder = tempfile.TemporaryDirectory(prefix="rowdrift-")
            self._folder = Path(self._undo.enter_context(folder))
        names = ("source", "target") if command == "diff" else ("old", "new")
        path = self._folder / f"{names[not is_first]}.parquet"
        _frames.write(place, path)
        if command == "diff":
            return [f"file://{self._folder}", path.name]
        return [str(path)]

    def finish(self) -> Any:
        try:
            # Once Polars is imported, Ctrl-C no longer ends a wait without a limit.
            while not self.engine.wait(_SECONDS_BETWEEN_LOOKS):
                pass
        finally:
            self.close()
        ending = self.engine.ending()
        report = self._report(ending.get("passed", False))
        if "error" not in ending:
            return report
        message = self._without_folder(ending["error"])
        tables = report.tables.items() if isinstance(report, DatabaseReport) else ()
        failures = [f"{name}: {table.error}" for name, table in tables if table.error]
        error = Error("\n".join([message, *failures]))
        error.report = report
        raise error

    def _report(self, passed: bool) -> Report | DatabaseReport | None:
        shown = [it for it in self.engine.messages if "text" in it]
        for message in shown:
            for form in ("text", "html"):
                message[form] = self._without_folder(message[form])
        spool = self.engine.spool if self._lists_all else None
        if shown and "whole" in shown[-1]:
            return DatabaseReport(shown, passed, spool)
        if shown and "report" in shown[-1]:
            return Report(shown[-1]["report"], shown[-1], passed, spool)
        return None

    def _without_folder(self, text: str) -> str:
        """The folder is gone by the time that anybody reads this."""
        if self._folder is None:
            return text
        return text.replace(f" in file://{self._folder}", "").replace(
            f"{self._folder}/", ""
        )


@overload
def diff(
    source_url: str,
    source_table: str,
    target_url: str,
    target_table: str,
    /,
    **options: Unpack[DiffOptions],
) -> Report: ...
@overload
def diff(
    source_url: str, target_url: str, /, **options: Unpack[DatabaseOptions]
) -> DatabaseReport: ...
@overload
def diff(
    url: str | Frame,
    source_table: str,
    target_table: str | Frame,
    /,
    **options: Unpack[DiffOptions],
) -> Report: ...
@overload
def diff(source: Frame, target: Frame, /, **options: Unpack[DiffOptions]) -> Report: ...
@overload
def diff(
    source_url: str,
    source_table: str,
    target_url: str,
    target_table: str = ...,
    /,
    *,
    cutover: Literal[True],
    waive: _options.Names | None = None,
    **options: Unpack[DiffOptions],
) -> DatabaseReport: ...
@overload
def diff(
    *, conf: _options.Path, run: str | None = None, **options: Unpack[DiffOptions]
) -> Report: ...
def diff(*places: object, **options: object) -> Report | DatabaseReport:
    """Compares two tables or two whole databases, as `rowdrift diff` does.

    The arguments are `url1, table1, url2, table2`, or `url, table1, table2`, or
    `url1, url2`. A pandas, Polars or Arrow table may stand for a URL and its table.
    Raises `Error` if there is no verdict.
    """
    report: Report | DatabaseReport = _Run("diff", places, options).finish()
    return report


def reconcile(
    old: _options.Path | Frame,
    new: _options.Path | Frame,
    **options: Unpack[ReconcileOptions],
) -> Report:
    """Compares two datasets column by column, as `rowdrift reconcile` does.

    Each is a path, a URL of files, or a pandas, Polars or Arrow table.
    Raises `Error` if there is no verdict.
    """
    report: Report = _Run("reconcile", [old, new], options).finish()
    return report


def check(
    config: _options.Path | None = None, *pairs: str, **options: Unpack[CheckOptions]
) -> DatabaseReport:
    """Judges these pairs of a configuration, or all, by their SLO, as `rowdrift check` does.

    A breach is no exception until you call the report's `require`.
    Raises `Error` if a pair could not be compared or verified.
    """
    report: DatabaseReport = _Run(
        "check", pairs, {"config": config, **options}
    ).finish()
    return report


@overload
def assert_equal(
    old: _options.Path | Frame,
    new: _options.Path | Frame,
    /,
    **options: Unpack[ReconcileOptions],
) -> Report: ...
@overload
def assert_equal(
    first: str | Frame,
    second: str,
    third: str | Frame,
    fourth: str = ...,
    /,
    **options: Unpack[DiffOptions],
) -> Report: ...
def assert_equal(*places: object, **options: object) -> Report:
    """Raises `Mismatch` unless both sides have the same columns and the same rows.

    Two arguments are those of `reconcile`, and three or four those of `diff`.
    """
    if options.get("samples") is None:
        options["samples"] = _ROWS_IN_ASSERTION
    command = "diff" if len(places) > 2 else "reconcile"
    report: Report = _Run(command, places, options).finish()
    report.require()
    if isinstance(report, Report) and report.added_columns:
        names = ", ".join(report.added_columns)
        raise mismatch(report, f"Different: only the new side has {names}")
    return report


class Stream:
    """The differing rows of a `diff` that is still running. `stream` makes one."""

    def __init__(self, run: _Run) -> None:
        self._run = run
        self._bytes_read = 0
        self._report: Report | None = None

    def __iter__(self) -> Iterator[Difference]:
        engine, has_ended = self._run.engine, False
        while not has_ended:
            has_ended = engine.wait(_SECONDS_BETWEEN_LOOKS)
            for line in engine.spool.lines(self._bytes_read):
                self._bytes_read += len(line) + 1
                yield parse(line)
        # A loop that ended quietly would pass for one that saw every difference.
        self.finish()

    def finish(self) -> Report:
        """Waits for the end, and gives the report. Raises `Error` if there is no verdict."""
        if self._report is None:
            self._report = self._run.finish()
        return self._report

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self._run.close()


def stream(*places: str | Frame, **options: Unpack[DiffOptions]) -> Stream:
    """Starts a `diff` of two tables, whose differing rows can be read as they are found.

    Use it in a `with` block. Leaving the block early cancels its queries.
    """
    if len(places) == 2 and all(isinstance(it, str) for it in places):
        raise Error("stream compares one pair of tables; use diff for whole databases")
    if options.get("samples") is not None:
        raise Error("stream gives every differing row, so it takes no samples")
    return Stream(_Run("diff", places, options))
