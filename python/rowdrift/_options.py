"""The keywords, for type checkers and editors. The command itself checks them."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from os import PathLike
from typing import Literal, TypedDict

Path = str | PathLike[str]
Names = str | Sequence[str]
"""A string is split at commas, as the flag is. An item of a list is one name."""
Duration = str | timedelta


class _Output(TypedDict, total=False):
    report: Path | Sequence[Path] | None
    samples: int | None


class _Comparison(_Output, total=False):
    key: Names | None
    key_columns: Names | None
    columns: Names | None
    ignore: Names | None
    rename: Mapping[str, str] | None
    tolerance: Mapping[str, str | float | Decimal | timedelta] | None
    normalize: Mapping[str, Names] | None
    source_expression: Mapping[str, str] | None
    target_expression: Mapping[str, str] | None
    mask: Names | None
    case_sensitive: bool | None
    source_timezone: str | None
    target_timezone: str | None
    where: str | None
    source_where: str | None
    target_where: str | None
    source_latest_by: Names | None
    target_latest_by: Names | None
    threads: int | None
    verbose: bool | None


class ReconcileOptions(_Comparison, total=False):
    output: Path | None
    engine: str | None
    memory_limit: str | int | None


class DiffOptions(_Comparison, total=False):
    update_column: str | None
    min_age: Duration | None
    max_age: Duration | None
    recheck: Duration | None
    max_unverified: str | None
    visible_rows_only: bool | None
    limit: int | None
    repair_sql: Path | None
    debug: bool | None
    algorithm: Literal["auto", "hashdiff", "stream", "joindiff"] | None
    bisection_factor: int | None
    bisection_threshold: int | None
    statement_timeout: Duration | None
    max_load: str | None
    max_replica_lag: Duration | None
    materialize_to_table: str | None
    materialize_all_rows: bool | None
    table_write_limit: int | None


class DatabaseOptions(DiffOptions, total=False):
    tables: Names | None
    exclude: Names | None
    source_schema: str | None
    target_schema: str | None
    cutover: bool | None
    waive: Names | None


class CheckOptions(_Output, total=False):
    cutover: bool | None
    waive: Names | None
    window: bool | None
    min_age: Duration | None
    recheck: Duration | None
    wait: Duration | None
    repair_sql: Path | None
