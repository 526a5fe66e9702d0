"""Waiting for half-price batch jobs, storing their replies, and paying for them."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Protocol

from mirage_ds.billing.client import Client, retrying
from mirage_ds.billing.job_files import BatchJob
from mirage_ds.console import console
from mirage_ds.errors import MirageError
from mirage_ds.providers.service import Batching, Fatal, Service, Transient
from mirage_ds.text import some

DISCOUNT = 0.5
FIRST_POLL, LAST_POLL = 1.0, 120.0


class BatchService(Service, Batching, Protocol): ...


def polls(notice: str) -> Iterator[None]:
    """Yields at once, and then after ever longer pauses."""
    yield
    console.print(f"{notice} Ctrl-C is safe: a rerun goes on from here.")
    pause = FIRST_POLL
    while True:
        time.sleep(pause)
        yield
        pause = min(pause * 1.5, LAST_POLL)


class Collector:
    """Stores the replies of jobs that have ended, whichever dataset submitted them."""

    def __init__(self, service: BatchService, client: Client) -> None:
        self._service, self._client = service, client
        self._jobs, self._ledger = client.jobs, client.ledger
        self.problems = ""
        """What the provider said of the last job that had failures."""

    def wait(self, keys: Collection[str] = ()) -> None:
        """Collect this dataset's open jobs, and those of others that hold any of `keys`."""
        wanted = set(keys)
        for _ in polls("Waiting for batch jobs, which can take a day."):
            jobs = self._jobs.open(self._service.name)
            running = [job for job in jobs if self._awaits(job, wanted) and not self._poll(job)]
            self.settle()
            if not running:
                return

    def any_running(self) -> bool:
        """Collect what has ended, and tell whether a job still takes up room in the provider's queue."""
        running = False
        for job in self._jobs.open(self._service.name):
            try:
                running |= bool(job.name) and not self._poll(job)
            except Fatal:
                # Another dataset's job may belong to another key, and so to another queue.
                if self._owns(job):
                    raise
        self.settle()
        return running

    def settle(self, *, write: bool = True) -> None:
        """Replace the ceilings of this dataset's ended jobs by the prices of their replies."""
        for job in filter(self._owns, self._jobs.ended(self._service.name)):
            prices = dict.fromkeys(map(job.ticket, job.keys), 0.0)
            for key in job.answered or ():
                if (raw := self._client.replies.get(key)) is None:
                    del prices[job.ticket(key)]
                else:
                    prices[job.ticket(key)] = self._service.read(raw).usd * DISCOUNT
            self._ledger.record(prices, write=write)
            if write:
                self._jobs.forget(job)

    def collect(self, job: BatchJob) -> bool:
        """For whoever is handling the job. False while it runs."""
        if not job.name and (found := self.patiently(lambda: self._service.find(job.label))):
            job = job.but(name=found)
            self._jobs.save(job)
        try:
            answered = self.patiently(lambda: self._store(job))
        except Fatal as error:
            file = self._jobs.file(job.label)
            raise Fatal(f"{error} To give the job up and buy again, delete {file}.") from None
        if answered is None:
            return False
        if job.name and hasattr(self._service, "problems") and (problems := self._service.problems(job.name)):
            self.problems = f"The provider says of {job.name}: {some(problems, 3)}"
            console.print(self.problems)
        if hasattr(self._service, "discard"):
            with suppress(MirageError, Transient):
                self._service.discard(job.label)
        self._jobs.end(job, answered)
        return True

    def patiently[T](self, call: Callable[[], T]) -> T:
        return retrying(call, self._service.name, self._client.pause)

    def _store(self, job: BatchJob) -> list[str] | None:
        if (replies := self._service.collect(job.name) if job.name else iter(())) is None:
            return None
        answered = []
        for key, raw in replies:
            if key in job.keys:
                self._client.replies.put(key, raw)
                answered.append(key)
        return answered

    def _poll(self, job: BatchJob) -> bool:
        with self._jobs.handling(job.label) as free:
            return free and (not (current := self._jobs.current(job.label)) or self.collect(current))

    def _owns(self, job: BatchJob) -> bool:
        return any(job.ticket(key) in self._ledger for key in job.keys)

    def _awaits(self, job: BatchJob, keys: set[str]) -> bool:
        return self._owns(job) or not keys.isdisjoint(job.keys)
