"""The kinds of question, one class each. Other code asks the class, and never tests its name."""

from collections.abc import Mapping

from calibration_store.recipe import KindName, Recipe

from ..errors import InvalidRequest
from .check import Check
from .choice import Choice
from .kind import Kind
from .yes_no import YesNo

KINDS: Mapping[KindName, type[Kind]] = {"yes_no": YesNo, "choice": Choice, "check": Check}
_OF_A_DEFAULT = {kind.default_calibration: name for name, kind in KINDS.items()}


def kind_of(recipe: Recipe) -> Kind:
    return KINDS[recipe.kind](recipe)


def kind_for(name: str, active: Recipe | None) -> KindName:
    """The kind of a calibration, where the caller has not said."""
    return _OF_A_DEFAULT.get(name, active.kind if active else "yes_no")


def resolve_calibration_name(name: str | None, kind: KindName | None) -> str:
    return KINDS[kind or "yes_no"].default_calibration if name is None else name


def check_default(name: str, kind: KindName) -> None:
    """A default of another kind would fail every caller who names no calibration."""
    if _OF_A_DEFAULT.get(name, kind) != kind:
        own = KINDS[kind].default_calibration
        raise InvalidRequest(
            f"{name!r} cannot be of the kind `{kind}`. Use {own!r}, or another name."
        )
