"""The routes for those who ask."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Depends, Request, Response

from .. import errors
from ..service.answering.answer import Answer
from ..service.answering.asking import Ask
from ..service.service import Service
from ..service.versions.summaries import Calibrations, Description, describe
from ..settings import Keys
from .auth import AskerGuard
from .bodies import read_json
from .metrics import Metrics
from .problems import problems
from .requests import (
    AskRequest,
    BatchRequest,
    CheckRequest,
    ChooseRequest,
    parse_ask,
    parse_batch,
    parse_check,
    parse_choose,
    takes,
)
from .responses import BatchResults, json_response

_OF_A_REQUEST = (errors.InvalidRequest, errors.TooLarge, errors.Overloaded)
OF_A_NAME = (errors.UnknownCalibration, errors.CalibrationMismatch, errors.StoreFailure)
_OF_A_TEXT = (errors.TooLong, errors.UnreadableText, errors.NoScore)
OF_THE_MODEL = (errors.Starting, errors.ModelFailure, errors.EngineUnavailable)
OF_A_QUESTION = (*_OF_A_REQUEST, *OF_A_NAME, *_OF_A_TEXT, *OF_THE_MODEL)


def asker_router(tag: str, keys: Keys) -> APIRouter:
    return APIRouter(
        tags=[tag],
        dependencies=[Depends(AskerGuard(keys))] if keys.api_key else [],
        responses=problems(errors.Unauthorized) if keys.api_key else {},
    )


def asking_routes(service: Service, keys: Keys, metrics: Metrics) -> APIRouter:
    router = asker_router("asking", keys)
    # Parsing holds the GIL, so more threads would only delay the event loop. With one, a burst of
    # batches also reaches the loop one batch at a time.
    batch_parser = ThreadPoolExecutor(1, "howsure-batch-parser")

    async def answer_one(request: Request, parse: Callable[[bytes], Ask]) -> Response:
        service.require_ready()
        answer = await service.answer_one(await read_json(request, parse))
        metrics.answered(answer)
        return json_response(answer)

    @router.post(
        "/ask",
        response_model=Answer,
        responses=problems(*OF_A_QUESTION),
        openapi_extra=takes(AskRequest),
    )
    async def ask(request: Request) -> Response:
        """Answer a yes/no question about a text, and say how sure the answer is."""
        return await answer_one(request, parse_ask)

    @router.post(
        "/choose",
        response_model=Answer,
        responses=problems(*OF_A_QUESTION),
        openapi_extra=takes(ChooseRequest),
    )
    async def choose(request: Request) -> Response:
        """Pick one of the choices, and say how likely it is to be the right one."""
        return await answer_one(request, parse_choose)

    @router.post(
        "/check",
        response_model=Answer,
        responses=problems(*OF_A_QUESTION),
        openapi_extra=takes(CheckRequest),
    )
    async def check(request: Request) -> Response:
        """Say whether the sources support a response, and each of its sentences."""
        return await answer_one(request, parse_check)

    @router.post(
        "/ask/batch",
        response_model=BatchResults,
        responses=problems(*_OF_A_REQUEST, errors.Starting, errors.EngineUnavailable),
        openapi_extra=takes(BatchRequest),
    )
    async def ask_batch(request: Request) -> Response:
        """Answer many questions. One that cannot be answered gets an error in its place."""
        service.require_ready()
        results: list[object] = []
        for result in await service.answer(await read_json(request, parse_batch, batch_parser)):
            if isinstance(result, Answer):
                metrics.answered(result)
                results.append(result)
            else:
                results.append({"error": result.problem()})
        return json_response({"results": results})

    @router.get("/calibrations", response_model=Calibrations, responses=problems(errors.Starting))
    async def list_calibrations() -> Response:
        """The active version of each calibration."""
        service.require_ready()
        return json_response(service.calibrations())

    @router.get(
        "/calibrations/{name}",
        response_model=Description,
        responses=problems(errors.InvalidRequest, *OF_A_NAME, *OF_THE_MODEL),
    )
    async def describe_calibration(name: str) -> Response:
        """The active version, with its out-of-sample report."""
        service.require_ready()
        return json_response(await describe(service.live.snapshot.get(name)))

    return router
