"""Getting one reply: from the store if it is there, else from the service, under the cap, with retries."""

import math
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mirage_ds.billing.job_files import JobFiles
from mirage_ds.billing.ledger import Ledger, ledger_of
from mirage_ds.billing.reply_cache import Order, Replies
from mirage_ds.console import console
from mirage_ds.errors import MirageError
from mirage_ds.providers.service import Fatal, Service, SpendLimited, Transient
from mirage_ds.store.paths import work_of

USUAL_CONCURRENCY = 4
TRIES = 7
BILLED_TRIES = 4
"""Fewer, since a request that timed out may have been paid for."""
FIRST_BACKOFF = 1.0
LONGEST_WAIT = 900.0
UNANSWERED_IN_A_ROW = 3
SPEND_WINDOW = 600.0
"""Gemini limits what is spent in any stretch of this length."""
SPEND_POLL, SPEND_POLLS = 30.0, 60


class Unanswered(MirageError):
    """One request failed every try. Others may still succeed."""


def retrying[T](call: Callable[[], T], name: str, pause: Callable[[float, Transient], None]) -> T:
    """Call a service until it answers. `pause` waits between the tries."""
    tries = billed = limited = 0
    while True:
        try:
            return call()
        except SpendLimited as fault:
            if limited == SPEND_POLLS:
                raise Fatal(
                    f"{name} has been over its spending rate for {limited * SPEND_POLL / 60:.0f} minutes. "
                    f"Something else may be using the same project; rerun later. ({fault})"
                ) from None
            limited += 1
            pause(SPEND_POLL, fault)
        except Transient as fault:
            wait = max(fault.delay or 0, FIRST_BACKOFF * 2**tries * random.uniform(0.5, 1))
            tries, billed = tries + 1, billed + fault.billed
            if wait > LONGEST_WAIT:
                raise Fatal(f"{fault} It asks for a wait of {wait / 60:.0f} minutes: rerun then.") from None
            if tries == TRIES or billed == BILLED_TRIES:
                raise Unanswered(
                    f"{name} failed {tries} times: {fault} "
                    "Run the same command again to go on; all replies and batch jobs are kept."
                ) from fault
            pause(wait, fault)


class Client:
    """Shared by the threads that send requests. Once stopped, `fetch` raises the cause and sends nothing."""

    def __init__(self, replies: Replies, ledger: Ledger, concurrency: int | None = 1) -> None:
        self.replies, self.ledger = replies, ledger
        self.jobs = JobFiles(replies.work, *replies.earlier)
        self.concurrency = concurrency or USUAL_CONCURRENCY
        self.stopped: Exception | None = None
        self._chosen = concurrency
        self._changed = threading.Condition()
        self._allowed = math.inf
        self._in_flight = 0
        self._resume_at = 0.0
        self._unanswered = 0
        self._announced = -math.inf
        self._dearest: dict[str, float] = {}

    def suit(self, services: Iterable[Service]) -> None:
        """Unless the user chose a concurrency, use the lowest that one of these services prefers."""
        usual = [getattr(service, "usual_concurrency", USUAL_CONCURRENCY) for service in services]
        self.concurrency = self._chosen or min(usual, default=USUAL_CONCURRENCY)

    def stop(self, cause: Exception) -> None:
        with self._changed:
            self.stopped = self.stopped or cause
            self._changed.notify_all()

    def fetch(self, order: Order) -> bytes:
        try:
            with self.replies.exclusive(order.key):
                # In this order, since a job's replies are stored before it is closed.
                queued = order.key in self.jobs.queued(order.service.name)
                if (stored := self.replies.get(order.key)) is not None:
                    return stored
                if queued:
                    raise Unanswered(
                        "Another build that shares --work has just ordered the same replies in a batch job. "
                        "Run the same command again to wait for them."
                    )
                return self._buy(order)
        except Unanswered:
            raise
        except Exception as error:
            self.stop(error)
            raise

    def _buy(self, order: Order) -> bytes:
        try:
            return retrying(lambda: self._send(order), order.service.name, self.pause)
        except Unanswered as error:
            with self._changed:
                self._unanswered += 1
                if self._unanswered >= UNANSWERED_IN_A_ROW:
                    self.stop(error)
            raise

    def pause(self, seconds: float, fault: Transient) -> None:
        """Wait after a fault, or until the client is stopped."""
        with self._changed:
            now = time.monotonic()
            if isinstance(fault, SpendLimited) and now - self._announced > SPEND_WINDOW:
                self._announced = now
                console.print(
                    f"The account has reached its limit on spending in any {SPEND_WINDOW / 60:.0f} minutes. "
                    "Waiting for that to pass; Ctrl-C is safe, and a rerun goes on from here."
                )
            if fault.throttled:
                self._slow_down(seconds)
            while not self.stopped and (left := now + seconds - time.monotonic()) > 0:
                # In short waits, since Ctrl-C does not end one on Windows.
                self._changed.wait(min(left, 0.5))

    def _send(self, order: Order) -> bytes:
        service = order.service
        with (
            self._turn(),
            self.ledger.reserved(max(order.ceiling, self._dearest.get(service.name, 0))) as ticket,
        ):
            try:
                if self.stopped:
                    raise Fatal(str(self.stopped))
                raw = service.send(order.request)
            except (Transient, Fatal) as fault:
                if not (isinstance(fault, Transient) and fault.billed):
                    self.ledger.record({ticket: 0})
                raise
            self.replies.put(order.key, raw)
            usd = service.read(raw).usd
            self.ledger.record({ticket: usd})
            with self._changed:
                self._dearest[service.name] = max(usd, self._dearest.get(service.name, 0))
                self._allowed = min(self.concurrency, self._allowed + 0.5)
                self._unanswered = 0
        return raw

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Wait until the provider's pause is over and there is room for one more request."""
        with self._changed:
            while not self.stopped:
                pause = self._resume_at - time.monotonic()
                if pause <= 0 and self._in_flight + 1 <= min(self._allowed, self.concurrency):
                    break
                self._changed.wait(pause if pause > 0 else None)
            if self.stopped:
                raise Fatal(str(self.stopped))
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def _slow_down(self, wait: float) -> None:
        """Pause every thread, and halve the requests in flight once for each pause."""
        now = time.monotonic()
        if now >= self._resume_at:
            self._allowed = max(1, min(self._allowed, self.concurrency) / 2)
        self._resume_at = max(self._resume_at, now + wait)


def open_client(dataset: Path, work: Path | None, concurrency: int | None = 1) -> Client:
    """With the dataset's ledger. Replies go to `work` if it is given."""
    own = work_of(dataset)
    return Client(Replies(work or own, own), ledger_of(dataset), concurrency)
