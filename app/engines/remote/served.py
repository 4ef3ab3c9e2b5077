"""Which model a server runs, by its list of them."""

from pydantic import AliasChoices, AliasPath, Field, model_validator

from ...errors import ModelFailure
from .adapter import Reply, Served
from .client import Client


class _Model(Reply):
    name: str = Field(min_length=1, max_length=512, validation_alias=AliasChoices("id", "name"))
    tokens: int | None = Field(
        None,
        # vLLM and SGLang; llama.cpp; gateways.
        validation_alias=AliasChoices(
            "max_model_len", AliasPath("meta", "n_ctx"), "context_length", "context_window"
        ),
    )
    owned_by: object = None


class _Models(Reply):
    # Ollama sends null until a model is pulled.
    models: list[_Model] | None = Field(validation_alias=AliasChoices("data", "models"))

    @model_validator(mode="before")
    @classmethod
    def _wrapped(cls, reply: object) -> object:
        """Together's is a bare array."""
        return {"data": reply} if isinstance(reply, list) else reply


async def find_served(client: Client, name: str) -> Served:
    """`name`, unless blank, is what the user said."""
    try:
        models = (await client.call(f"{client.url}/models", None, _Models)).models or []
    except ModelFailure:
        # A server needs no list for a model that the user has named.
        if not name:
            raise
        models = []
    if not name and not models:
        raise ModelFailure("It lists no models. Install one there, or name one with --model.")
    if not name and len(models) > 1:
        names = ", ".join(model.name for model in models[:20])
        raise ModelFailure(f"It lists {len(models)} models ({names}). Name one with --model.")
    name = name or models[0].name
    # llama.cpp serves its one model under any name.
    listed = next((one for one in models if one.name == name or len(models) == 1), None)
    return Served(name, listed.tokens, listed.owned_by) if listed else Served(name)
