"""The routes that read and write files. None keeps anything, so any replica can serve each."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from ... import errors
from ...labelled.formats.table import Format
from ...labelled.options import FileOptions
from ...labelled.preview import Preview
from ...service.answering.asking import named
from ...service.fitting.rows import file_options
from ...service.options import Options, PredictOptions
from ...service.service import Service
from ...settings import Keys
from ..asking import OF_A_NAME, OF_THE_MODEL, asker_router
from ..bodies import BYTES, TAKES_A_FILE, upload, uploads
from ..problems import problems
from ..responses import json_response
from .contents import ANSWERED_LIMIT, FILE_LIMIT, Items, items_in, preview_of, with_answers
from .worker import FileWorker

_OF_A_FILE = (errors.InvalidRequest, errors.InvalidBatch, errors.TooLarge, errors.NoSpace)
_DOWNLOAD = "application/octet-stream"
_RESULTS = {**BYTES, "description": "JSON Lines: each row's result from `/ask/batch`, in order."}
_FORM = {"type": "object", "properties": {"file": BYTES, "results": _RESULTS}, "required": ["file"]}
_TAKES_RESULTS = {
    "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}
}


class PreviewOptions(Options, frozen=True):
    sheet: str | None = Field(default=None, description="The workbook's sheet; else its longest.")
    encoding: str | None = Field(
        default=None, max_length=40, description="A text file's encoding; else UTF-8."
    )
    labels: bool = Field(default=False, description="Whether to look for labels too.")


class QuestionsOptions(PredictOptions, frozen=True):
    calibration: str | None = Field(
        default=None, description="The one that will answer, for its kind and its only question."
    )


class AnswersOptions(PredictOptions, frozen=True):
    format: Format | None = Field(default=None, description="What to write; else the file's own.")


def _problems(*more: type[errors.HowsureError]) -> dict[int | str, dict[str, Any]]:
    return problems(*_OF_A_FILE, errors.Overloaded, *more)


def file_routes(service: Service, keys: Keys) -> APIRouter:
    router, worker = asker_router("files", keys), FileWorker()

    @router.post(
        "/files/preview", response_model=Preview, responses=_problems(), openapi_extra=TAKES_A_FILE
    )
    async def preview_file(
        request: Request, options: Annotated[PreviewOptions, Query()]
    ) -> Response:
        """A file's columns and first rows, whatever its columns are called."""
        reading = FileOptions(sheet=options.sheet, encoding=options.encoding)
        async with worker.place(), upload(request, FILE_LIMIT) as file:
            shown = await worker.run(lambda: preview_of(file, reading, options.labels))
        return json_response(shown)

    @router.post(
        "/files/questions",
        response_model=Items,
        responses=_problems(*OF_A_NAME, *OF_THE_MODEL),
        openapi_extra=TAKES_A_FILE,
    )
    async def file_questions(
        request: Request, options: Annotated[QuestionsOptions, Query()]
    ) -> Response:
        """A file's rows as items for `/ask/batch`, read as `howsure predict` reads them."""
        reading, choices = file_options(options, options.wanted_kind or "yes_no"), tuple[str, ...]()
        if options.calibration is not None:
            service.require_ready()
            active = named(service.live.snapshot, options.calibration, options.wanted_kind)
            reading = file_options(options, active.recipe.kind, active.version)
            choices = active.kind.choices
        async with worker.place(), upload(request, FILE_LIMIT) as file:
            items = await worker.run(lambda: items_in(file, reading, choices))
        return Response(items, media_type="application/json")

    @router.post(
        "/files/answers",
        response_class=Response,
        responses={200: {"content": {_DOWNLOAD: {"schema": BYTES}}}, **_problems()},
        openapi_extra=_TAKES_RESULTS,
    )
    async def file_with_answers(
        request: Request, options: Annotated[AnswersOptions, Query()]
    ) -> Response:
        """The file with `results` in columns beside its rows, as `howsure predict` writes it.

        Without `results`, it is only written in the `format` asked for.
        """
        # The questions are not needed again, so no change to a calibration can lose the answers.
        reading = replace(
            file_options(options, options.wanted_kind or "yes_no"), usual_question="-"
        )
        async with worker.place(), uploads(request, ANSWERED_LIMIT, 2) as parts:
            if "file" not in parts or parts.keys() - {"file", "results"}:
                raise errors.InvalidRequest("Send the files `file` and `results`, so named.")
            content, format = await worker.run(
                lambda: with_answers(parts["file"], parts.get("results"), reading, options.format)
            )
        headers = {"Content-Disposition": f'attachment; filename="answers.{format}"'}
        return Response(content, headers=headers, media_type=_DOWNLOAD)

    return router
