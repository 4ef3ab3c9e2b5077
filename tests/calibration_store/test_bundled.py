from importlib.resources import files

import pytest

from calibration_store.bundled import load_bundled
from calibration_store.document import dumps, loads
from tests.calibration_store.samples import MODEL, facts, sample


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "README.md").touch()
    (tmp_path / "default").mkdir()
    (tmp_path / "default" / "example--model.json").write_bytes(dumps(sample()))
    return tmp_path


def test_a_bundled_version_is_found_by_its_model(folder):
    found = load_bundled(MODEL, folder)
    assert {name: facts(version) for name, version in found.items()} == {"default": facts(sample())}


@pytest.mark.parametrize("model", ["other", "example--model", "Example/Model", "../default/x", ""])
def test_another_model_has_none(folder, model):
    assert load_bundled(model, folder) == {}


def test_each_file_in_the_package_is_where_its_model_looks():
    assert load_bundled(MODEL) == {}
    for file in (files("calibration_store") / "bundled_versions").glob("*/*.json"):
        version = loads(file.read_bytes())
        assert facts(load_bundled(version.model.name)[file.parent.name]) == facts(version)
