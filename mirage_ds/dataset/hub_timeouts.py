"""The Hub's client waits for ever on a server that accepts a connection and then says nothing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

SILENCE = 90.0
"""Seconds in which not a byte moves. An upload may take any time, as long as it makes progress."""

_blocks: set[threading.Event] = set()


@contextmanager
def timing_out() -> Iterator[None]:
    """Give the client's requests a time-out, and leave the proxy or certificates that a user gave it alone.

    Requests about datasets keep theirs after the block, because a stream makes them while it is read.
    """
    over = threading.Event()

    def keep_hooked() -> None:
        # After a failed connection the client makes a new session, and waits a second before it retries.
        while not over.wait(0.2):
            _hook()

    _hook()
    _blocks.add(over)
    threading.Thread(target=keep_hooked, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        _blocks.discard(over)


def _hook() -> None:
    from huggingface_hub import get_session

    if _limit not in (hooks := get_session().event_hooks["request"]):
        hooks.append(_limit)


def _limit(request: Any) -> None:
    from huggingface_hub import constants

    if not (_blocks or "/api/datasets/" in request.url.path):
        return
    given = request.extensions.get("timeout", {})
    # The client repeats a look-up that timed out six times, by default for a minute each.
    looks_up = request.method == "HEAD" or given.get("connect") == constants.HF_HUB_ETAG_TIMEOUT
    look_up = min(constants.HF_HUB_ETAG_TIMEOUT, SILENCE) if looks_up else None
    request.extensions["timeout"] = {
        phase: look_up or given.get(phase) or SILENCE for phase in ("connect", "read", "write", "pool")
    }
