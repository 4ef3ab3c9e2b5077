"""`POST /v1/systemone` and `GET /v1/models`."""

from dataclasses import replace
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response

from ... import errors
from ...service.answering.asking import named
from ...service.service import Service
from ...settings import Keys
from ..asking import OF_A_QUESTION, asker_router
from ..bodies import is_multipart, read_json
from ..metrics import Metrics
from ..problems import problems
from ..requests import takes
from ..responses import json_response
from .answers import ModelCard, ModelCards, SystemOneReply, Usage, answer_single_option, typed
from .requests import NO_IMAGES, SystemOneRequest, naming, parse_systemone


def systemone_routes(service: Service, keys: Keys, metrics: Metrics) -> APIRouter:
    router = asker_router("System One", keys)
    started = datetime.now(UTC)

    @router.post(
        "/v1/systemone",
        response_model=SystemOneReply,
        responses=problems(*OF_A_QUESTION),
        openapi_extra=takes(SystemOneRequest),
    )
    async def system_one(request: Request) -> Response:
        """Answer named questions about one state. If one cannot be answered, none is."""
        service.require_ready()
        if is_multipart(request):
            raise errors.InvalidRequest(f"{NO_IMAGES} Send the body as JSON.")
        posed = await read_json(request, parse_systemone)
        snapshot, asks, answers = service.live.snapshot, {}, {}
        for name, question in posed.items():
            ask = replace(question.ask, calibration=name if name in snapshot.active else None)
            # Before any is scored, as one failure would waste the others.
            with naming(name):
                calibration = named(snapshot, ask.calibration, ask.kind)
            if len(ask.names) == 1:
                answers[name] = answer_single_option(question, calibration)
            else:
                asks[name] = ask

        results = {}
        for name, result in zip(asks, await service.answer(list(asks.values())), strict=True):
            with naming(name):
                results[name] = errors.raised(result)
        for name, answer in results.items():
            metrics.answered(answer)
            answers[name] = typed(posed[name], answer)
        token_count = sum(answer.tokens for answer in results.values())
        usage = Usage(input_tokens=token_count, output_tokens=0)
        answers = {name: answers[name] for name in posed}
        return json_response(SystemOneReply(model=snapshot.model, usage=usage, answers=answers))

    @router.get("/v1/models", responses=problems(errors.Starting, errors.EngineUnavailable))
    async def list_models() -> ModelCards:
        """The one model. Its date is that of its newest active version, or else of the start."""
        service.require_ready()
        snapshot = service.live.snapshot
        fitted = (one.listing.created for one in snapshot.active.values())
        card = ModelCard(
            name=snapshot.model,
            description="Calibrated by howsure. It answers whichever model a request names.",
            release_date=f"{max(filter(None, fitted), default=started):%Y-%m-%d}",
        )
        return ModelCards(models=[card])

    return router
