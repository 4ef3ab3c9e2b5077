"""Standard error that may fail without taking the work with it."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO


def tolerate_lost_stderr() -> None:
    """From now on, what cannot be written to standard error is dropped.

    A pipe's reader can leave, a terminal hang up, and a disk fill. Logs and progress bars, ours
    and the libraries', would then raise in the middle of whatever they were reporting on.
    """
    # `sys.stderr` is None in a process that was started with it closed.
    sys.stderr = _Lossy(sys.stderr or Path(os.devnull).open("w", errors="ignore"))  # noqa: SIM115


class _Lossy:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            return self._stream.write(text)
        except OSError:
            return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()
