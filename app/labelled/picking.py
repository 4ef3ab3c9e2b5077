"""Rows that carry howsure's answers are picked, unless they are a complete numbered sample."""

import re
from collections import Counter

from .cells import as_text, is_blank
from .formats.table import Header, Record

_ANSWER_COLUMN = re.compile(r"howsure_(?P<run>.+_)?(answer|unsure|wrong|confidence|p_single|score)")
_SAMPLE_COLUMN = "howsure_sample"
_MIN_LABELLED_FRACTION = 0.95


class PickedRowDetector:
    def __init__(self, header: Header) -> None:
        names = [name.strip().casefold() for name in header.names]
        self._sample_column = names.index(_SAMPLE_COLUMN) if _SAMPLE_COLUMN in names else None
        self._answer_matches = list(map(_ANSWER_COLUMN.fullmatch, names))
        self._has_answers = False
        self._sample_numbers = Counter[int]()
        """Of the labelled rows. 0 stands for a row that has an answer and no sample number."""

    def add_labelled_row(self, record: Record) -> None:
        pairs = zip(self._answer_matches, record.cells, strict=False)
        answers = [match for match, cell in pairs if match and not is_blank(cell)]
        self._has_answers |= bool(answers)
        cell = None if self._sample_column is None else record.cells[self._sample_column]
        digits = as_text(cell).strip().removesuffix(".0")
        number = int(digits) if digits.isdecimal() and len(digits) < 10 else 0
        if number or answers:
            # A sample of an earlier run's output is random only within that, which may be filtered.
            self._sample_numbers[0 if any(match["run"] for match in answers) else number] += 1

    def is_picked(self) -> bool:
        # A file may join several samples, each numbered from 1 to its last labelled row.
        drawn_count = sample_count = 0
        for number, count in sorted(self._sample_numbers.items(), reverse=True):
            drawn_count += number * max(count - sample_count, 0)
            sample_count = max(sample_count, count)
        has_gaps = self._sample_numbers.total() < _MIN_LABELLED_FRACTION * drawn_count
        return self._has_answers and (has_gaps or 0 in self._sample_numbers)
