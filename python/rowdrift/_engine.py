"""Running the command. `src/cli/binding.rs` is the other end."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from ._differences import Spool
from ._errors import Error

# pytest would print these frames' arguments, which hold passwords.
__tracebackhide__ = True

_MARK = b"\x1e"
# The time that the command gets to cancel its queries.
_SECONDS_TO_STOP = 30


@cache
def program() -> str:
    """The command from this package's own wheel. One on the PATH may be of another version."""
    # `pip install --target` puts it beside the package, and records another place.
    places = [Path(__file__).parent.parent / "bin" / "rowdrift"]
    with suppress(metadata.PackageNotFoundError):
        files = metadata.files("rowdrift") or []
        places += [Path(str(it.locate())) for it in files if it.name == "rowdrift"]
    for place in places:
        if place.is_file():
            return os.path.abspath(place)
    raise Error("the package lacks its command; install it again with pip")


def _plain(value: object) -> object:
    """A keyword's value as the command line would spell it."""
    if isinstance(value, str | bool):
        return value
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, float | Decimal):
        return format(Decimal(str(value)), "f")
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, Iterable):
        return [_plain(item) for item in value]
    return str(value)


class Engine:
    """One run of the command."""

    def __init__(
        self,
        command: str,
        arguments: Sequence[str],
        keywords: Mapping[str, object],
        scratch: Path | None,
    ) -> None:
        given = {key: _plain(it) for key, it in keywords.items() if it is not None}
        call = {
            "command": command,
            "arguments": arguments,
            "keywords": given,
            "scratch": scratch and str(scratch),
        }
        self.messages: list[dict[str, Any]] = []
        # A file and not a pipe, so that a slow reader keeps no query waiting.
        self.spool = Spool(tempfile.TemporaryFile())  # noqa: SIM115
        self._process = subprocess.Popen(
            [program(), "--python"],
            stdin=subprocess.PIPE,
            stdout=self.spool.file,
            stderr=subprocess.PIPE,
            # Ctrl-C is for Python, which then stops the command once.
            start_new_session=True,
        )
        self._ended = threading.Event()
        threading.Thread(target=self._listen, daemon=True).start()
        assert self._process.stdin
        # If the command has ended, its messages or their absence say why.
        with suppress(BrokenPipeError), self._process.stdin as stdin:
            stdin.write(json.dumps(call).encode())

    def _listen(self) -> None:
        assert self._process.stderr
        try:
            with self._process.stderr as lines:
                self._sort(lines)
            self._process.wait()
        finally:
            self._ended.set()

    def _sort(self, lines: IO[bytes]) -> None:
        for line in lines:
            log, _, message = line.partition(_MARK)
            if message.endswith(b"\n"):
                self.messages.append(json.loads(message))
            if log and sys.stderr:
                with suppress(OSError, ValueError):
                    sys.stderr.write(log.decode(errors="replace"))

    def wait(self, seconds: float) -> bool:
        """Whether the command has ended."""
        return self._ended.wait(seconds)

    def close(self) -> None:
        """Stops the command if it still runs, and waits until its queries are cancelled."""
        try:
            self._process.terminate()
            self.wait(_SECONDS_TO_STOP)
        finally:
            self._process.kill()
            self._process.wait()

    def ending(self) -> dict[str, Any]:
        """Holds `passed` or `error`."""
        if self.messages and self.messages[-1].keys() & {"passed", "error"}:
            return self.messages[-1]
        status = self._process.returncode
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        return {"error": f"rowdrift ended with {how} before there was a verdict"}
