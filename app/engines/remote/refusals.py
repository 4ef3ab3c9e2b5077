"""What a server's errors mean. Its words may quote a request, so they stay out of `detail`."""

import re

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from ...errors import EngineUnavailable, HowsureError, ModelFailure

_SHOWN_CHARACTERS = 600
_TOO_LONG = re.compile(
    r"""context.(size|length|window|limit) | too.(long|large) | maximum.{0,20}(length|tokens)
      | max_tokens_exceeded    # Jev
      | inputs.\ tokens        # Together
    """,
    re.IGNORECASE | re.VERBOSE,
)
_FILTERED = re.compile(r"content.(filter|policy)|moderation|flagged", re.IGNORECASE)
# OpenAI reports a billing limit with status 429, and these values of `type` or `code`.
_NO_CREDIT = re.compile(r'"(insufficient_quota|credit_balance_\w+|\w+_(spend|usage)_limit_\w+)"')
_WORD = re.compile(r"""[^\s"',]+""")
_FIXES = {
    401: "Check HOWSURE_ENGINE_KEY.",
    402: "Check the account's credit and spending limits.",
    403: "Check HOWSURE_ENGINE_KEY, and what it is allowed.",
    404: "Check --engine, --engine-url and --model.",
}


class Told(HowsureError):
    said = ""
    """The server's own words, to be shown only for a request of our own text."""


class Busy(Told, EngineUnavailable):
    def __init__(self, cause: str, retry_after: float = 1, said: str = "") -> None:
        detail = f"The engine {cause}. Try again shortly; if this lasts, check its server."
        super().__init__(detail)
        self.retry_after, self.said = retry_after, said


class Garbled(Told, ModelFailure):
    def __init__(self, said: str) -> None:
        super().__init__(
            "The engine's reply is not what its API describes. Check --engine and --engine-url."
        )
        self.said = said


class Rejected(Told, ModelFailure):
    """The server will never accept this request."""

    def __init__(self, status: int, said: str) -> None:
        fix = _FIXES.get(402 if _NO_CREDIT.search(said) else status, "")
        super().__init__(f"The engine refused the request with status {status}. {fix}".strip())
        self.said = said
        # OpenRouter has 404 for parameters that no allowed provider takes.
        self.invalid = status in (400, 422) or (status == 404 and "parameters" in said)
        self.may_be_the_text = status in (400, 403, 422, 451)
        self.filtered = self.may_be_the_text and bool(_FILTERED.search(said))
        sized = status in (400, 422, 429) and not self.filtered and _TOO_LONG.search(said)
        self.too_long = status == 413 or bool(sized)


class _Error(BaseModel):
    code: object = None


class _Failed(BaseModel):
    error: _Error = Field(validation_alias=AliasChoices("error", AliasPath("choices", 0, "error")))


def real_status(status: int, reply: bytes) -> int:
    """OpenRouter has already sent 200 when its provider fails, and puts the code in the body."""
    if status != 200 or b'"error"' not in reply:
        return status
    try:
        code = str(_Failed.model_validate_json(reply).error.code)
    except ValidationError:
        return status
    return int(code) if re.fullmatch("[45][0-9]{2}", code) else 502


def is_retryable(status: int, response_text: str) -> bool:
    if _NO_CREDIT.search(response_text):
        return False
    # OpenAI also returns 429 for one request that exceeds the per-minute token limit.
    if status == 429:
        return "request too large" not in response_text.casefold()
    return status in (408, 409) or (status >= 500 and status != 501)


def words_of(reply: bytes) -> str:
    return " ".join(reply[: 8 * _SHOWN_CHARACTERS].decode(errors="replace").split())


def with_reason(error: HowsureError, key: str | None) -> str:
    """The detail and what the server said, with neither end of the key: servers quote those."""
    said = "".join(filter(str.isprintable, error.said)) if isinstance(error, Told) else ""
    if key:
        ends = key[:6], key[-4:]
        said = _WORD.sub(
            lambda word: "…" if any(end in word[0] for end in ends) else word[0],
            said.replace(key, "…"),
        )
    return f"{error.detail} It said: {said[:_SHOWN_CHARACTERS]}" if said else error.detail
