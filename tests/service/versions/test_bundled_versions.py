"""The calibrations that ship in the package."""

from dataclasses import replace

import pytest

from calibration_store.bundled import load_bundled
from howsure.calibration.report import out_of_fold_report
from howsure.engines.local.backends import onednn
from howsure.engines.prompts import default_recipe
from howsure.service.service import build_service
from howsure.service.versions.calibration import Calibration, calibrator_of
from howsure.settings import Patience, Settings
from tests.processor import require_instructions

SMALL, DEFAULT = "google/flan-t5-small", "google/flan-t5-large"
NAMES = "default", "default-choice", "default-check"
FAMILIES = {
    SMALL: "encoder-decoder",
    "google/flan-t5-base": "encoder-decoder",
    DEFAULT: "encoder-decoder",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "chat",
}


@pytest.mark.parametrize(("model", "family"), FAMILIES.items())
def test_each_is_tied_to_a_revision_and_to_todays_default_recipe(model, family):
    versions = load_bundled(model)
    assert set(versions) == ({"default"} if family == "chat" else set(NAMES))
    for name, version in versions.items():
        recipe, checks = version.recipe, name == "default-check"
        assert replace(recipe, detector="") == default_recipe(family, recipe.kind, 2048)
        assert recipe.detector == (f"{model.removeprefix('google/')}-01" if checks else "")
        assert len(version.model.revision) == 40
        assert ("Niu et al." if checks else "Clark et al.") in version.source
        assert calibrator_of(version).novelty is not None


def test_the_default_models_probabilities_hold_out_of_fold():
    report = out_of_fold_report(calibrator_of(load_bundled(DEFAULT)["default"]))
    assert report.auc >= 0.915
    assert report.brier <= 0.105
    assert report.ece <= 0.02
    assert report.coverage >= 0.5
    assert report.sure_error <= 0.06


def test_the_default_models_checks_hold_out_of_fold():
    whole = out_of_fold_report(calibrator_of(load_bundled(DEFAULT)["default-check"]))
    assert whole.auc >= 0.86 and whole.ece <= 0.05
    assert whole.sentences.auc >= 0.9 and whole.sentences.ece <= 0.02
    assert whole.sentences.coverage >= 0.55 and whole.sentences.sure_error <= 0.03


@pytest.mark.parametrize("precision", ["fp32", "bf16", "int8"])
async def test_they_match_their_model_at_every_precision(precision, tmp_path):
    require_instructions(precision != "int8" or onednn.is_x86(), "AVX2")
    settings = Settings(model=SMALL, precision=precision, store=str(tmp_path))
    service = build_service(settings, Patience())
    try:
        await service.start(lambda stage: None)
        served = {name: type(one) for name, one in service.live.snapshot.active.items()}
    finally:
        await service.close()
    assert served == dict.fromkeys(NAMES, Calibration)
