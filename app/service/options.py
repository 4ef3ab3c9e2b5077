"""What a caller can choose. Each field is both a route's field or query option and a command's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from calibration_store.recipe import KindName, Learn

from ..errors import InvalidRequest

DEFAULT_CALIBRATION = "default"
_SHOWN_MISTAKES = 5

MaxError = Annotated[
    float | None,
    Field(gt=0, lt=1, description="The share of sure answers that may be wrong; 0.1 unless given."),
]
Picked = Literal["auto", "true", "false"]


def _in_words(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


class Options(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A mistyped option is an error, never a silent default."""


class AskOptions(Options, frozen=True):
    calibration: str | None = Field(
        default=None,
        description="The calibration's name; else `default`, `default-choice` or `default-check`.",
    )
    max_error: MaxError = None


class ColumnOptions(Options, frozen=True):
    context_column: str | None = Field(default=None, description="The column with the contexts.")
    question_column: str | None = Field(
        default=None, description="The column with the questions; empty to read none."
    )
    question: str | None = Field(
        default=None,
        description="The question, if the file has no such column; else, unless this fits "
        "anew, the calibration's only one.",
    )
    sheet: str | None = Field(default=None, description="The workbook's sheet to read.")
    encoding: str | None = Field(
        default=None,
        max_length=40,
        description="A text file's encoding, like cp1252; else UTF-8.",
    )


class KindOptions(Options, frozen=True):
    kind: KindName | None = Field(
        default=None,
        description="`choice` for answers other than yes and no, or `check` for responses against "
        "their sources; else the calibration's.",
    )
    choices_column: str | None = Field(
        default=None, description="The column with each row's choices; empty to read none."
    )
    choices: str | None = Field(
        default=None, description="The choices, like `a,b,c`, if the file has no such column."
    )
    response_column: str | None = Field(
        default=None, description="The column with the responses to check."
    )

    @property
    def wanted_kind(self) -> KindName | None:
        if self.kind or self.response_column:
            return self.kind or "check"
        return "choice" if self.choices or self.choices_column else None


class LabelledKindOptions(KindOptions, frozen=True):
    unsupported_column: str | None = Field(
        default=None,
        description="The column with each response's unsupported parts; empty to read none.",
    )

    @property
    def wanted_kind(self) -> KindName | None:
        return super().wanted_kind or ("check" if self.unsupported_column else None)


class PredictOptions(KindOptions, ColumnOptions, frozen=True):
    pass


class BatchOptions(ColumnOptions, frozen=True):
    label_column: str | None = Field(default=None, description="The column with the labels.")


class EvaluateOptions(LabelledKindOptions, BatchOptions, frozen=True):
    answers: bool = Field(
        default=False, description="Also give each row's answer, the worst mistakes first."
    )


class ScoringOptions(BatchOptions, frozen=True):
    prompt: str | None = Field(
        default=None,
        max_length=20_000,
        description="A prompt with {context}, then {question} and any {choices}; "
        "else the active version's.",
    )
    answer_words: str | None = Field(
        default=None,
        max_length=200,
        description="The yes word and the no word, like `positive,negative`; "
        "else the active version's.",
    )


class RefitOptions(LabelledKindOptions, ScoringOptions, frozen=True):
    append: bool = Field(default=False, description="Add to the active version's rows.")
    picked: Annotated[Picked, BeforeValidator(_in_words)] = Field(
        default="auto",
        description="Whether appended rows are no random sample, and so only teach the head. "
        "`auto` is true for rows that carry howsure's answers and are no numbered sample.",
    )
    learn: Learn = Field(
        default="auto",
        description="`auto` fits a head wherever it helps; `never` only calibrates the model's "
        "score, and keeps no row's features. An append keeps its version's setting.",
    )
    looks: int = Field(
        default=1,
        ge=1,
        le=100,
        description="If you refit as labels come in and stop when satisfied: the most refits that "
        "you will make. They share the promise's risk. An append keeps its version's, if larger.",
    )
    activate: Literal["auto", "always", "never"] = Field(
        default="auto",
        description="`auto` activates the new version unless the labels speak against it.",
    )
    source: str | None = Field(
        default=None, max_length=2000, description="Credit for the data, kept with the version."
    )


class ExportOptions(Options, frozen=True):
    version: int | None = Field(default=None, ge=0, description="The version; else the active one.")


class ImportOptions(Options, frozen=True):
    activate: Literal["always", "never"] = Field(
        default="always", description="Whether the imported version becomes the active one."
    )


def explain(
    mistakes: Sequence[Mapping[str, Any]], spell: Callable[[str], str] = str
) -> InvalidRequest:
    """pydantic's errors as one message, which names each field and quotes no value."""
    sentences = []
    for mistake in mistakes[:_SHOWN_MISTAKES]:
        subject = f"`{spell('.'.join(map(str, mistake['loc']))[:80])}`"
        match mistake["type"]:
            case "missing":
                sentences.append(f"{subject} is missing. Add it.")
            case "extra_forbidden":
                sentences.append(f"{subject} is unknown. Check its spelling, or remove it.")
            case "string_unicode":
                where = subject if mistake["loc"] else "A field's name"
                sentences.append(f"{where} has a broken character. Send whole ones, in UTF-8.")
            case _:
                sentences.append(f"{subject} is wrong: {mistake['msg']}.")
    return InvalidRequest(" ".join(sentences))
