"""The answers that a long run has so far, in an append-only file, so that it can be resumed."""

import hashlib
import json
import os
import secrets
from contextlib import suppress
from dataclasses import fields
from functools import partial
from importlib.metadata import version
from operator import attrgetter

from pydantic_core import to_json

from ...labelled.labels import ANSWERS
from ...labelled.output_file import PRIVATE_MODE, OutputFile
from ...question import Question
from ..versions.calibration import Calibration
from .answer import Answer

_ALL_OF_A_QUESTION = attrgetter(*(field.name for field in fields(Question)))
_TEXT = ("answer", "probabilities", "calibration", "model")
_FIGURES = [field.name for field in fields(Answer) if field.name not in _TEXT]


class Checkpoint:
    """Each line holds an answer's figures, under a hash of all that decided it. None holds text.

    A row that has changed, another version or another option finds nothing under its own hash.
    """

    def __init__(self, output: OutputFile, options: object) -> None:
        self.recalled = self.kept = 0
        self._output, self._path = output, output.get_sidecar_path(".progress")
        self._salt = to_json([options, version("howsure"), _FIGURES])
        self._lines: dict[bytes, bytes] = {}
        with output.translate_os_errors(), suppress(FileNotFoundError):
            lines = self._path.read_bytes().split(b"\n")
            # A truncated line has no terminator.
            entries = (line[:-1].partition(b" ") for line in lines if line.endswith(b";"))
            self._lines = {key: value for key, _, value in entries}
        seed = self._lines.get(b"seed", b"")
        self.seed = int(seed) if seed.isdigit() else secrets.randbits(64)
        """For drawing the same sample again."""

    def recall(self, question: Question, calibration: Calibration) -> Answer | None:
        """The drift monitor gets back what it saw of this row, too."""
        if not self._lines or not (line := self._lines.get(self._key(question, calibration))):
            return None
        try:
            place, shares, seen, *figures = json.loads(line)
            answer = Answer(
                answer=(question.choices or ANSWERS)[place],
                probabilities=shares and dict(zip(question.choices, shares, strict=True)),
                calibration=calibration.reference,
                model=calibration.listing.model,
                **dict(zip(_FIGURES, figures, strict=True)),
            )
        except (ValueError, TypeError, IndexError):
            return None
        calibration.drift.restore(question.context_hash, tuple(seen))
        self.recalled += 1
        return answer

    def keep(self, question: Question, calibration: Calibration, answer: Answer) -> None:
        """Once this returns, the answer outlives the process."""
        place = (question.choices or ANSWERS).index(answer.answer)
        shares = answer.probabilities and [answer.probabilities[one] for one in question.choices]
        seen = calibration.drift.seen(question.context_hash)
        figures = to_json([place, shares, seen, *(getattr(answer, name) for name in _FIGURES)])
        opener = partial(os.open, mode=PRIVATE_MODE)
        with self._output.translate_os_errors(), open(self._path, "ab", opener=opener) as file:
            file.write(b"" if self.kept else b"\nseed %d;\n" % self.seed)
            file.write(b"%b %b;\n" % (self._key(question, calibration), figures))
        self.kept += 1

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def _key(self, question: Question, calibration: Calibration) -> bytes:
        asked = to_json([calibration.listing.id, _ALL_OF_A_QUESTION(question)], fallback=repr)
        return hashlib.sha256(self._salt + asked).hexdigest()[:32].encode()
