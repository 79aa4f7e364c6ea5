"""Tells you whether two copies of a table still agree.

    report = rowdrift.diff(shop_url, "orders", copy_url, "orders")
    print(report)

The `rowdrift` command does the comparing. Keywords are its flags, with `_` for `-`.
"""

from ._api import Stream, assert_equal, check, diff, reconcile, stream
from ._differences import Difference, Differences
from ._errors import Error, Mismatch
from ._reports import Cause, ColumnCounts, DatabaseReport, Report, RowCounts

__all__ = [
    "Cause",
    "ColumnCounts",
    "DatabaseReport",
    "Difference",
    "Differences",
    "Error",
    "Mismatch",
    "Report",
    "RowCounts",
    "Stream",
    "assert_equal",
    "check",
    "diff",
    "reconcile",
    "stream",
]
