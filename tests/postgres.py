"""A pytest plugin: a real PostgreSQL on loopback, from Debian's `postgresql` package.

`postgres_url` is an empty database. `postgres` is the server, which a test may stop and start.
`store_location` runs a test twice, on a folder and on PostgreSQL.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest


class Postgres:
    def __init__(self, binaries, folder):
        self._binaries, self._folder, self._data = binaries, folder, folder / "data"
        self.password = secrets.token_hex(8)
        self.running = False
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (folder / "password").write_text(self.password)
        # PostgreSQL refuses to run as root.
        self._account = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
        if self._account:
            for path in (folder, folder / "password"):
                shutil.chown(path, **self._account)
        login = ("--username=howsure", "--pwfile=password", "--auth=scram-sha-256")
        self._run("initdb", *login, "--encoding=UTF8", "--locale=C", "--no-sync")

    def url(self, database):
        return f"postgresql://howsure:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        if not self.running:
            options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
            self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
            self.running = True

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        if self.running:
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")
            self.running = False

    @contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers on them."""
        with self._connect() as connection:
            clients = connection.execute(
                "SELECT pid FROM pg_stat_activity "
                "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
            ).fetchall()
        server = int((self._data / "postmaster.pid").read_text().split()[0])
        processes = [server, *(pid for (pid,) in clients)]
        _signal(processes, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def execute(self, statement):
        with self._connect() as connection:
            connection.execute(statement)

    def _connect(self):
        import psycopg

        return psycopg.connect(self.url("postgres"), autocommit=True)

    def _run(self, program, *arguments):
        command = [self._binaries / program, *arguments, f"--pgdata={self._data}"]
        done = subprocess.run(
            command, cwd=self._folder, capture_output=True, text=True, **self._account
        )
        assert done.returncode == 0, done.stdout + done.stderr


def _signal(processes, number):
    for pid in processes:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def running_postgres():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("PostgreSQL is not installed: apt-get install postgresql")
    # Not pytest's temporary folder, which the postgres account cannot enter.
    with tempfile.TemporaryDirectory(prefix="howsure-postgres-") as folder:
        server = Postgres(found[-1].parent, Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop("immediate")


@pytest.fixture(scope="session")
def _postgres_server():
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres(_postgres_server):
    """Running, whatever the last test did to it."""
    _postgres_server.start()
    return _postgres_server


@pytest.fixture
def postgres_url(postgres):
    database = f"test_{secrets.token_hex(8)}"
    postgres.execute(f"CREATE DATABASE {database}")
    yield postgres.url(database)
    postgres.start()
    postgres.execute(f"DROP DATABASE {database} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def store_location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "store")
