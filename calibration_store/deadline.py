"""A PostgreSQL connection that gives up on a silent server. Importing this needs psycopg."""

from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

# Longer than the server's own limit on a statement, whose error says more.
REPLY_SECONDS = 15

_T = TypeVar("_T")


class DeadlineConnection(psycopg.Connection[Any]):
    """A frozen server enforces no time-out, while its kernel still answers keep-alives."""

    def wait(self, gen: PQGen[_T], interval: float = 0.1, timeout: float | None = None) -> _T:
        try:
            return super().wait(gen, interval, REPLY_SECONDS if timeout is None else timeout)
        except psycopg.OperationalError as error:
            if error.sqlstate is None:
                # Not the server's word, so its reply may still come and be taken for the next.
                self.close()
            raise
