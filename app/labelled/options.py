"""What a user can say about a file."""

import codecs
from dataclasses import dataclass

from ..errors import InvalidRequest
from ..question import make_question
from .choice_cells import as_choices
from .limits import MAX_BYTES

_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")


@dataclass(frozen=True, slots=True)
class FileOptions:
    context_column: str | None = None
    question_column: str | None = None
    """Empty if no column holds the questions, whatever its name."""

    label_column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    question: str | None = None
    """The question for every row of a file that has no question column."""

    usual_question: str | None = None
    """The calibration's only question, for a file with neither that column nor that option."""

    usual_negated: bool = False
    """Whether that question's answer is the reverse of the model's."""

    kind_named: bool = False
    """Whether the user said which kind of question the file has."""

    has_choices: bool = False
    choices_column: str | None = None
    choices: str | None = None
    """The choices for every row of a file that has no choices column, as typed in a cell."""

    has_response: bool = False
    response_column: str | None = None
    unsupported_column: str | None = None

    max_bytes: int = MAX_BYTES
    """The limit on the file's size, also once it is decompressed and decoded."""

    @property
    def given(self) -> dict[str, str | None]:
        """The options that stand in for a column."""
        return {"question": self.question, "choices": self.choices}

    def check(self) -> None:
        """A bad option is one `InvalidRequest`, not one for each row."""
        for role, value in self.given.items():
            if getattr(self, f"{role}_column") and value is not None:
                raise InvalidRequest(f"Set either `{role}` or `{role}_column`, not both.")
        if not self.has_choices and (self.choices or self.choices_column):
            subject = "A check" if self.has_response else "A yes/no question"
            raise InvalidRequest(f"{subject} has no choices. Leave out those options.")
        if not self.has_response and (self.response_column or self.unsupported_column):
            raise InvalidRequest(
                "Only a check has a response. Use `kind=check`, or leave out `response_column` "
                "and `unsupported_column`."
            )
        if self.encoding is not None and not _is_for_files(self.encoding):
            raise InvalidRequest(
                "`encoding` is not one that is known. Use a name such as utf-8, cp1251 or gbk."
            )
        choices = None if self.choices is None else as_choices(self.choices)
        make_question("-", "-" if self.question is None else self.question, choices)


def _is_for_files(encoding: str) -> bool:
    """Python's codecs also compress, and escape."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        return False
    return codecs.lookup(encoding).name not in _NOT_FOR_FILES
