"""Reading keys, and keeping them out of messages, logs and stored replies."""

import base64
import logging
import os
import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from mirage_ds.errors import MirageError

HIDDEN = "[key]"
# Anything shorter is a placeholder such as "none", and hiding it would garble ordinary words.
_SHORTEST = 6
_TOKEN_IN_PATH = re.compile(r"[^/]{16,}")
_HALF_STARRED = re.compile(r"\bsk-[\w-]*\*+[\w-]*")
_PICTURE_FIELDS = ("data", "b64_json")
_SDK_LOGGERS = ("httpx", "httpx2", "openai", "openai._base_client", "google_genai._api_client")

_secrets: set[str] = set()


def keep_secret(secret: str | None) -> None:
    """Hide `secret` from now on, as it is and as it looks in a URL."""
    if secret and len(secret) >= _SHORTEST:
        _secrets.update((secret, quote(secret, safe="")))
        for name in _SDK_LOGGERS:
            logging.getLogger(name).addFilter(_scrub_record)


def scrub(text: str) -> str:
    for secret in sorted(_secrets.copy(), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _HALF_STARRED.sub(HIDDEN, text)


def scrub_json(value: object, field: str = "") -> object:
    """Pictures are left alone: a short key can occur in base64 by chance."""
    if isinstance(value, dict):
        return {scrub(name): scrub_json(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [scrub_json(item) for item in value]
    if isinstance(value, str) and not (field in _PICTURE_FIELDS and len(value) > 1000):
        return scrub(value)
    return value


def _scrub_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = scrub(record.getMessage()), ()
    return True


def read_key(*variables: str) -> str | None:
    """The key in the first of these environment variables that is set."""
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            keep_secret(key)
            if not re.fullmatch(r"[!#-&(-~]+", key):
                raise MirageError(f"{variable} holds a space, a quote or another character that no key has.")
            return key
    return None


def host_of(url: str, origin: str) -> str:
    """The host and port of a base URL. Whatever else in it could be a key becomes a secret."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise MirageError(f"{origin} is not a URL such as http://localhost:8000/v1.")
    login, _, host = parts.netloc.rpartition("@")
    token = parts.password or parts.username or ""
    basic = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    for secret in (login, token, unquote(token), base64.b64encode(basic.encode()).decode()):
        keep_secret(secret)
    for secret in [value for _, value in parse_qsl(parts.query)] + _TOKEN_IN_PATH.findall(parts.path):
        keep_secret(secret)
    return host
