"""Responses as JSON, and the envelopes that HTTP puts around the service's own types."""

from typing import Literal

from fastapi.responses import Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from calibration_store.jobs import State

from ..service.answering.answer import Answer
from ..service.fitting.jobs import Result


def json_response(content: object, status: int = 200, **headers: str) -> Response:
    """Dataclasses straight to bytes: FastAPI would validate our own output again."""
    return Response(to_json(content), status, headers, "application/json")


class BadRow(BaseModel):
    row: int
    detail: str


class Problem(BaseModel):
    status: int
    title: str
    detail: str = Field(description="The cause and the fix.")
    code: str
    errors: list[BadRow] = Field([], description="The first bad rows of a batch.")
    other_models: list[str] = Field([], description="After a DELETE: models that have this name.")
    field: str | None = Field(None, description="The option that the problem is about.")


class Failure(BaseModel):
    error: Problem


class BatchResults(BaseModel):
    results: list[Answer | Failure] = Field(description="In the order of the items.")


class Health(BaseModel):
    status: Literal["ok"]


class JobStatus(BaseModel):
    id: str
    kind: Literal["refit", "evaluate"]
    name: str
    state: State
    done: int
    total: int
    result: Result | None
    error: Problem | None
