"""Run the study and write its two files."""

import json
from typing import Any

import numpy as np

from ..labelled.output_file import OutputFile
from .experiments import StudyData, run_experiments
from .page import render_page

__all__ = ["TEMPERATURES", "StudyData", "write_study"]

TEMPERATURES = tuple(float(f"{t:.2g}") for t in np.geomspace(0.01, 100, 41))


def write_study(data: StudyData, json_file: OutputFile, html_file: OutputFile) -> dict[str, Any]:
    """Write the results and their report, and return the results.

    Raises `InvalidBatch` if the rows cannot be split with both labels on each side.
    """
    results = run_experiments(data)
    document = json.dumps(results, indent=1, ensure_ascii=False, allow_nan=False)
    json_file.write(lambda file: file.write(f"{document}\n".encode()))
    html_file.write(lambda file: file.write(render_page(results).encode()))
    return results
