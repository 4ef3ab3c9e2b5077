import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic import op
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from calibration_store import schema
from calibration_store.database import SQLITE_FILE, Database
from calibration_store.errors import NewerFormat
from calibration_store.store import Store
from tests.calibration_store.samples import MODEL, sample


def upgrade(sql, oldest_reader):
    """What a later release's migration would do."""
    sql("ALTER TABLE howsure_versions ADD COLUMN note TEXT")
    sql(f"UPDATE howsure_revision SET version_num = '{schema.REVISION + 1}'")
    sql(f"UPDATE howsure_compatibility SET oldest_reader = {oldest_reader}")


def test_the_migrations_build_the_schema_that_the_code_uses(store, store_location):
    database = Database(store_location)
    with database.transaction() as connection:
        options = {"version_table": schema.REVISION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == str(schema.REVISION)
    database.close()


def test_a_failed_migration_leaves_nothing_behind(store_location, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(op, "bulk_insert", lambda *_: 1 / 0)
        Store(store_location)
    with Store(store_location) as store:
        assert store.add("a", sample()).number == 1


def test_threads_can_make_different_stores_at_once(tmp_path):
    def make(index):
        with Store(tmp_path / str(index)) as store:
            return store.add("a", sample()).number

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(make, range(6))) == [1] * 6


def test_opening_a_current_store_loads_no_alembic_and_writes_nothing(tmp_path):
    Store(tmp_path).close()
    before = (tmp_path / SQLITE_FILE).read_bytes()
    script = (
        "import sys; from calibration_store.store import Store; Store(sys.argv[1]); "
        "print({'alembic', 'psycopg', 'app'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]) == b"set()\n"
    assert (tmp_path / SQLITE_FILE).read_bytes() == before


def test_a_newer_store_that_is_still_readable_is_used_as_it_is(store, store_location, sql):
    upgrade(sql, oldest_reader=schema.REVISION)
    with Store(store_location) as older:
        assert [older.add("a", sample(), activate=True)] == store.active(MODEL)
    assert sql("SELECT version_num FROM howsure_revision") == [(str(schema.REVISION + 1),)]


def test_a_store_that_needs_a_newer_reader_is_refused(store, store_location, sql):
    upgrade(sql, oldest_reader=schema.REVISION + 1)
    with pytest.raises(NewerFormat, match="Upgrade howsure"):
        Store(store_location)
    with pytest.raises(NewerFormat):
        store.add("a", sample())
    assert sql("SELECT count(*) FROM howsure_versions") == [(0,)]


@pytest.mark.parametrize("store_location", ["sqlite"], indirect=True)
def test_a_refused_store_is_untouched(store, store_location, sql, tmp_path):
    upgrade(sql, oldest_reader=schema.REVISION + 1)
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    with pytest.raises(NewerFormat):
        Store(store_location)
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == before != {}
