"""Each method's keyword arguments: the routes' own options, and Python's ways to write them."""

import functools
import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

from pydantic import BaseModel, Field, ValidationError

from ..kinds import resolve_calibration_name
from ..service.options import (
    AskOptions,
    EvaluateOptions,
    KindOptions,
    Options,
    Picked,
    PredictOptions,
    RefitOptions,
    explain,
)

P = ParamSpec("P")
Model = TypeVar("Model", bound=BaseModel)
Owner = TypeVar("Owner")
Data = TypeVar("Data")
Result = TypeVar("Result")

FilePath = str | os.PathLike[str]
Choices = str | Sequence[str] | Mapping[str, Any]


class _Named(KindOptions, frozen=True):
    calibration: str | None = Field(
        default=None, description=AskOptions.model_fields["calibration"].description
    )
    choices: Annotated[
        Choices | None,
        Field(description="A list, or a dict of their descriptions, if there is no such column."),
    ] = None  # type: ignore[assignment]

    @property
    def name(self) -> str:
        return resolve_calibration_name(self.calibration, self.wanted_kind)

    def options(self, model: type[Model]) -> Model:
        """As the route takes them."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        if self.choices is not None and not isinstance(self.choices, str):
            listed = dict(self.choices) if isinstance(self.choices, Mapping) else [*self.choices]
            given["choices"] = json.dumps(listed, ensure_ascii=False)
        return checked(model, **{name: given[name] for name in given.keys() & model.model_fields})


class _Written(Options, frozen=True):
    out: FilePath | None = Field(
        default=None, description="Also write the rows to this file; its suffix picks the format."
    )
    overwrite: bool = Field(default=False, description="Replace `out`, whatever it holds.")


class FitArguments(_Named, RefitOptions, frozen=True):
    picked: Picked | bool = Field(  # type: ignore[assignment]
        default="auto", description=RefitOptions.model_fields["picked"].description
    )


class EvaluateArguments(_Named, _Written, EvaluateOptions, frozen=True):
    pass


class PredictArguments(_Named, _Written, PredictOptions, AskOptions, frozen=True):
    sample: int | None = Field(
        default=None, ge=1, description="Draw this many rows at random, for labelling."
    )
    seed: int | None = Field(default=None, description="Makes `sample` repeatable.")


def checked(model: Callable[P, Model], /, *args: P.args, **given: P.kwargs) -> Model:
    try:
        return model(*args, **given)
    except ValidationError as error:
        raise explain(error.errors(include_input=False)) from None


def takes(
    model: Callable[P, Model],
) -> Callable[
    [Callable[[Owner, Data, Model], Result]], Callable[Concatenate[Owner, Data, P], Result]
]:
    """Spread a method's last parameter into the model's fields, for editors and `help` too."""
    fields = model.model_fields  # type: ignore[attr-defined]

    def spread(method: Callable[[Owner, Data, Model], Result]) -> Any:
        @functools.wraps(method)
        def gathered(self: Owner, data: Data, **given: Any) -> Result:
            build: Callable[..., Model] = model
            return method(self, data, checked(build, **given))

        signature = inspect.signature(method)
        named = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=one.annotation
            )
            for name, one in fields.items()
        ]
        parameters = [*signature.parameters.values()][:-1] + named
        gathered.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        about = (f"{name}: {one.description}" for name, one in fields.items())
        gathered.__doc__ = "\n".join([inspect.getdoc(method) or "", "", *about])
        return gathered

    return spread
