import os
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from calibration_store import database, deadline
from calibration_store.database import SQLITE_FILE, Database
from calibration_store.errors import StoreUnavailable, UnusableStore
from calibration_store.store import Store
from tests.calibration_store.faults import damage, set_read_only
from tests.calibration_store.samples import MODEL, sample

SECRET = "hunter2"


def shown(caught):
    return "".join(traceback.format_exception(caught.value))


def test_a_folder_may_have_any_characters_in_its_name(tmp_path):
    folder = tmp_path / "a b?c#d%20é@x" / "new"
    Store(folder).close()
    assert (folder / SQLITE_FILE).is_file()


def get_modes(directory):
    return [path.stat().st_mode & 0o777 for path in (directory, directory / SQLITE_FILE)]


def create_public_store(directory):
    Store(directory).close()
    directory.chmod(0o755)
    (directory / SQLITE_FILE).chmod(0o644)


def test_a_new_store_and_its_journal_are_private(tmp_path):
    directory = tmp_path / "parent" / "store"
    sqlite = Database(directory)
    with sqlite.transaction(write=True) as connection:
        connection.exec_driver_sql("CREATE TABLE example (value)")
        assert (directory / f"{SQLITE_FILE}-journal").stat().st_mode & 0o777 == 0o600
    sqlite.close()
    assert get_modes(directory) == [0o700, 0o600]


def test_an_existing_store_is_made_private(tmp_path):
    create_public_store(tmp_path)
    Store(tmp_path).close()
    assert get_modes(tmp_path) == [0o700, 0o600]


def test_a_directory_with_other_files_keeps_its_mode(tmp_path):
    create_public_store(tmp_path)
    (tmp_path / "notes.txt").touch()
    Store(tmp_path).close()
    assert get_modes(tmp_path) == [0o755, 0o600]


def test_a_store_of_another_user_keeps_its_modes(tmp_path, monkeypatch):
    create_public_store(tmp_path)
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    Store(tmp_path).close()
    assert get_modes(tmp_path) == [0o755, 0o644]


def test_a_file_is_not_taken_for_a_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UnusableStore, match="Name a folder"):
        Store(tmp_path / "file")


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    (tmp_path / SQLITE_FILE).write_text("notes " * 100)
    with pytest.raises(UnusableStore, match="not a database"):
        Store(tmp_path)
    assert (tmp_path / SQLITE_FILE).read_text() == "notes " * 100


@pytest.mark.parametrize(
    "pattern",
    [
        "mysql://user:{secret}@{server}/db",
        "postgresql:/user:{secret}@{server}/db",
        " postgresql://user:{secret}@{server}/db",
        "postgresql://user:a@{secret}@{server}/db",
        "postgresql://user:{secret}/db",
        "postgresql://{server}/db?password=a@{secret}",
        "user:{secret}@{server}/db",
        "dbname=db password={secret}",
    ],
)
def test_a_mistyped_url_shows_no_password_and_makes_no_folder(pattern, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(database, "create_engine", lambda *_, **__: pytest.fail("accepted"))
    with pytest.raises(UnusableStore, match="a URL like") as caught:
        Store(pattern.format(secret=SECRET, server="127.0.0.1"))
    assert SECRET not in shown(caught)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "pattern",
    [
        "postgres://howsure:{secret}@127.0.0.1:{port}/postgres",
        "postgresql://howsure@127.0.0.1:{port}/postgres?password={secret}",
    ],
)
def test_a_wrong_password_is_named_and_not_shown(postgres, pattern, caplog):
    caplog.set_level("DEBUG")
    with pytest.raises(StoreUnavailable, match="password authentication failed") as caught:
        Store(pattern.format(secret=SECRET, port=postgres.port))
    assert SECRET not in shown(caught) + caplog.text


def test_a_missing_driver_names_the_extra(postgres_url, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "calibration_store.deadline")
    with pytest.raises(UnusableStore, match=r"howsure\[postgres\]"):
        Store(postgres_url)


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_store_recovers_after_an_outage(postgres, postgres_url, mode):
    with Store(postgres_url) as store:
        entry = store.add("a", sample(), activate=True)
        postgres.stop(mode)
        for call in (lambda: store.active(MODEL), lambda: store.activate("a", MODEL, 0)):
            with pytest.raises(StoreUnavailable, match=f"127.0.0.1:{postgres.port}") as caught:
                call()
            assert postgres.password not in shown(caught) + store.location
        postgres.start()
        assert store.active(MODEL) == [entry]


def test_a_restart_between_calls_goes_unnoticed(postgres, postgres_url):
    with Store(postgres_url) as store:
        postgres.stop()
        postgres.start()
        assert store.add("a", sample()).number == 1


def test_a_frozen_server_is_an_outage_and_not_a_hang(postgres, postgres_url, monkeypatch):
    with Store(f"{postgres_url}?connect_timeout=2") as store, ThreadPoolExecutor(1) as pool:
        with postgres.frozen(), monkeypatch.context() as patch:
            patch.setattr(deadline, "REPLY_SECONDS", 0.2)
            assert isinstance(pool.submit(store.active, MODEL).exception(60), StoreUnavailable)
        assert store.add("a", sample()).number == 1


def test_a_stuck_writer_delays_no_reader_and_times_other_writers_out(store_location, monkeypatch):
    Store(store_location).close()
    stuck = Database(store_location)
    with stuck.transaction(write=True), monkeypatch.context() as patch:
        patch.setattr(database, "STATEMENT_SECONDS", 1)
        with Store(store_location) as store:
            assert store.active(MODEL) == []
            with pytest.raises(StoreUnavailable, match=r"locked|timeout"):
                store.add("a", sample())
    stuck.close()


def test_a_frozen_replica_loses_the_write_lock(postgres_url, monkeypatch):
    frozen = Database(postgres_url)
    with Store(postgres_url) as store:
        monkeypatch.setattr(database, "STATEMENT_SECONDS", 1)
        with pytest.raises(StoreUnavailable), frozen.transaction(write=True):
            monkeypatch.undo()
            store.add("a", sample())
        assert len(store.versions("a", MODEL)) == 1
    frozen.close()


def test_checking_that_a_store_is_writable_leaves_nothing_behind(store_location):
    with Store(store_location) as store:
        store.check_writable()
        store.check_writable()


def test_a_read_only_file_is_read_and_named_and_written_once_it_may_be(tmp_path):
    with Store(tmp_path) as store:
        entry = store.add("a", sample(), activate=True)
    set_read_only(tmp_path, True)
    with Store(tmp_path) as store:
        assert store.active(MODEL) == [entry]
        with pytest.raises(StoreUnavailable, match="is read-only"):
            store.check_writable()
        set_read_only(tmp_path, False)
        assert store.add("b", sample()).number == 1


def test_a_read_only_database_is_named_and_written_once_it_may_be(postgres, postgres_url):
    Store(postgres_url).close()
    setting = f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET default_transaction_read_only"
    postgres.execute(f"{setting} = on")
    with Store(postgres_url) as store:
        with pytest.raises(StoreUnavailable, match="is read-only"):
            store.check_writable()
        postgres.execute(f"{setting} = off")
        assert store.add("a", sample()).number == 1


def test_adding_a_damaged_version_again_mends_it(store_location):
    with Store(store_location) as store:
        entry = store.add("a", sample())
        damage(store_location)
        with pytest.raises(UnusableStore, match="damaged"):
            store.load("a", MODEL, 1)
        assert store.add("a", sample()) == entry
        assert len(store.load("a", MODEL, 1).rows) == entry.rows
