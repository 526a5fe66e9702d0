"""What a failed request means: try again, stop the run, or reject this one picture."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from mirage_ds.providers.keys import scrub
from mirage_ds.providers.service import Fatal, RateLimited, SpendLimited, Transient
from mirage_ds.text import one_line
from mirage_ds.types import Reason

# Gemini's ordinary rate limit also says "check your plan and billing details", so "billing" alone is no sign.
_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit|billing_not_active|billing_disabled|credits are depleted"
    r"|spend(ing)? (cap|limit)|enable billing|billing to be enabled"
)
_SPENDING_RATE = re.compile(r"spend[- ]based rate limit|spending rate")
_ZERO_QUOTA = re.compile(r'limit:? 0(?![\d.]\d|\d)|"quotavalue": "?0\b')
_DAILY_QUOTA = re.compile(r"per[ _]?day")
_BAD_KEY = re.compile(r"api[ _]key")
_NO_MODEL = re.compile(r"model_not_found|\bmodel\b.{0,80}(not exist|not found|no longer|deprecated|retired)")
_RETRY_INFO = re.compile(r'"retrydelay": "(\d+(?:\.\d+)?)s"')
_BLOCKED = re.compile(
    r"moderation_blocked|content_policy_violation|content_filter|prohibited_content|image_safety"
    r"|safety (system|violation|filter|polic)|generation (\w+ ){0,2}blocked"
)
_BAD_PICTURE = re.compile(r"unable to process input image|invalid_image")

# A time-out or a gateway gave up on a request that the model may have finished.
_MAYBE_DONE = (408, 499, 502, 504, 524)
_OVERLOADED = (429, 503, 529)
_NO_ROUTE = (404, 405, 501)
# By name, because either SDK may be using httpx or httpx2.
_NEVER_SENT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"}


@dataclass(frozen=True)
class Context:
    """What a message needs in order to name the cause and the remedy."""

    name: str
    host: str
    option: str
    credentials: str
    alternatives: str
    route: str = ""


@dataclass(frozen=True)
class Failure:
    """An HTTP error reply."""

    status: int
    body: object
    headers: Mapping[str, str]


class Refused(Fatal):
    """The provider refuses this picture or prompt, and may take others."""

    def __init__(self, message: str, reason: Reason) -> None:
        super().__init__(message)
        self.reason = reason


class NotFound(Fatal):
    """The server has no such model or job."""


def from_status(failure: Failure, context: Context) -> Transient | Fatal:
    status, text = failure.status, json.dumps(failure.body).lower()
    said = f"{context.host} answered {status}: {message_of(failure.body)}"
    if status == 429 and _SPENDING_RATE.search(text):
        return SpendLimited(said, billed=False, throttled=True)
    if context.route and status in _NO_ROUTE and "model" not in text:
        return Fatal(
            f"{context.host} has no {context.route} route. Check that the base URL ends as the server's "
            f"manual says, usually in /v1, or use a server that has this route. ({said})"
        )
    if status < 500 and (cause := _lasting_cause(status, text, context)):
        return (NotFound if status == 404 else Fatal)(f"{cause} ({said})")
    if status >= 500 or status in (*_MAYBE_DONE, *_OVERLOADED, 409):
        kind, delay = RateLimited if status == 429 else Transient, _delay(text, failure.headers)
        return kind(said, billed=status in _MAYBE_DONE, delay=delay, throttled=status in _OVERLOADED)
    return refusal_in(failure.body) or Fatal(
        f"{context.name} does not take this request. Try another {context.option}. ({said})"
    )


def refusal_in(error: object) -> Refused | None:
    """The refusal of one picture or prompt that an error's body reports, if it does."""
    text = json.dumps(error).lower()
    if _BLOCKED.search(text):
        return Refused(message_of(error), Reason.BLOCKED)
    return Refused(message_of(error), Reason.NO_IMAGE) if _BAD_PICTURE.search(text) else None


def _lasting_cause(status: int, text: str, context: Context) -> str | None:
    name, option = context.name, context.option
    if status == 402 or _NO_CREDIT.search(text):
        return f"The account has no credit for {name}. Add credit or raise its spending limit, then rerun."
    if status == 429:
        # A daily or zero quota comes with a retry delay of seconds too, which would never help.
        if _ZERO_QUOTA.search(text):
            return f"This key's quota for {name} is zero. Turn on billing for it, or choose another {option}."
        if _DAILY_QUOTA.search(text):
            return f"The daily quota for {name} is used up. Rerun when it resets, or choose another {option}."
        return None
    if status in (404, 410) or _NO_MODEL.search(text):
        return (
            f"{context.host} does not serve {name}: the model is retired or unknown there. "
            f"Choose another with {option}. {context.alternatives}"
        )
    if status == 401 or _BAD_KEY.search(text) or (status == 403 and not _BLOCKED.search(text)):
        return f"The key was refused for {name}. Check {context.credentials}."
    return None


def from_error(error: BaseException, context: Context) -> Transient:
    """A request that got no HTTP reply. Unless it never left, it may have been paid for."""
    causes = [cause for cause in (error, error.__cause__) if cause]
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    detail = brief(f"{type(error).__name__}: {error}")
    if kinds & _NEVER_SENT:
        return Transient(f"{context.host} cannot be reached ({detail})", billed=False)
    if "TimeoutException" in kinds:
        return Transient(f"{context.host} gave no answer in time", billed=True)
    return Transient(f"The connection to {context.host} failed ({detail})", billed=True)


def brief(text: str) -> str:
    """One short printable line. Keys go first, since a cut could leave half of one."""
    return " ".join(one_line(scrub(text)[:300]).split())


def message_of(body: object) -> str:
    if isinstance(body, dict):
        return message_of(body.get("error") or body.get("message") or body.get("detail") or str(body))
    return brief(str(body))


def _delay(text: str, headers: Mapping[str, str]) -> float | None:
    if found := _RETRY_INFO.search(text):
        return float(found[1])
    for header, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(header, "")):
            return float(value) * seconds
    return None
