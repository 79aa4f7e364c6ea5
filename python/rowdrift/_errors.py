"""The two exceptions."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._reports import DatabaseReport, Report


class Error(Exception):
    """There is no verdict. The command's exit status would be 2."""

    __module__ = "rowdrift"
    report: Report | DatabaseReport | None = None
    """What was found all the same, such as the other tables when one failed."""


class Mismatch(AssertionError):
    """What had to agree does not."""

    __module__ = "rowdrift"
    report: Report | DatabaseReport
