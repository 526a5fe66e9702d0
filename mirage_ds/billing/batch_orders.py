"""Submitting batch jobs. Each is written down before it is submitted, so a rerun collects it."""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate, islice, takewhile

from mirage_ds.billing.batch_jobs import DISCOUNT, BatchService, Collector, polls
from mirage_ds.billing.client import Client, Unanswered
from mirage_ds.billing.job_files import BatchJob
from mirage_ds.billing.ledger import CapReached
from mirage_ds.billing.reply_cache import Order
from mirage_ds.console import console
from mirage_ds.files import remove
from mirage_ds.providers.service import Fatal, RateLimited

JOB_SIZE = 200
OPEN_JOBS = 50
SUBMISSIONS = 3


class _QueueFull(Exception):
    """A job was turned away while others are open."""


class Batches:
    """Submits jobs, as far as the spending cap and the provider's queue have room for them."""

    def __init__(self, service: BatchService, client: Client) -> None:
        self.collector = Collector(service, client)
        self._service, self._replies, self._ledger = service, client.replies, client.ledger
        self._jobs = client.jobs
        self._size = JOB_SIZE
        self._makers: dict[str, Callable[[], Order]] = {}
        self._ceilings: dict[str, float] = {}

    def buy(self, orders: Sequence[Callable[[], Order]]) -> None:
        """Store a reply for each order. They are made on demand, as a job's pictures outgrow memory."""
        sent: Counter[str] = Counter()
        for make in orders:
            order = make()
            self._makers[order.key], self._ceilings[order.key] = make, order.ceiling * DISCOUNT
            sent[order.key] = 0
        while missing := [key for key in sent if not self._replies.find(key)]:
            if all(sent[key] >= SUBMISSIONS for key in missing):
                raise Unanswered(
                    f"{len(missing)} requests failed in {SUBMISSIONS} batch jobs. Rerun to retry. "
                    f"{self.collector.problems}".strip()
                )
            due = [key for key in missing if sent[key] < SUBMISSIONS]
            try:
                for _ in range(OPEN_JOBS):
                    if not (submitted := self._submit(due)):
                        break
                    sent.update(submitted)
                    due = [key for key in due if key not in submitted]
            except CapReached:
                # Open jobs stand at their ceiling, and may leave money for more.
                spent = self._ledger.spent
                self.collector.wait(missing)
                if self._ledger.spent >= spent:
                    raise self._ledger.full() from None
            else:
                self.collector.wait(missing)

    def _submit(self, keys: list[str]) -> set[str]:
        """Start one job for the first keys that need one, and return those."""
        while keys:
            label = f"mirage-{uuid.uuid4().hex}"
            # A key or a service that cannot take batches fails here, before money is set aside.
            self.collector.patiently(lambda: self._service.find(label))  # noqa: B023
            with self._jobs.handling(label):
                if not (job := self._record(label, keys)):
                    break
                if self._offer(job):
                    return set(job.keys)
            self._size = len(job.keys) // 2
            console.print(f"The provider's queue has no room for {len(job.keys)} requests: trying half.")
        return set()

    def _record(self, label: str, keys: list[str]) -> BatchJob | None:
        """Write down a job and its ceiling, for keys that nobody else has bought or ordered."""
        with self._jobs.choosing():
            queued = self._jobs.queued(self._service.name)
            keys = list(
                islice((k for k in keys if k not in queued and not self._replies.find(k)), self._size)
            )
            if not keys:
                return None
            totals = accumulate(self._ceilings[key] for key in keys)
            if not (affordable := len(list(takewhile(self._ledger.affords, totals)))):
                raise self._ledger.full()
            job = BatchJob(label=label, service=self._service.name, keys=keys[:affordable])
            self._jobs.save(job)
        # From now on no build asks for these directly, but one may be in the middle of it.
        for key in job.keys:
            self._replies.await_buyer(key)
        job = job.but(keys=[key for key in job.keys if not self._replies.find(key)])
        if not job.keys:
            remove(self._jobs.file(label))
            return None
        self._jobs.save(job)
        self._ledger.record({job.ticket(key): self._ceilings[key] for key in job.keys})
        return job

    def _offer(self, job: BatchJob) -> bool:
        """Have the provider start the job. False if it is too large even with no other job open."""
        turned_away = False

        def start() -> str:
            nonlocal turned_away
            running, turned_away = turned_away and self.collector.any_running(), False
            requests = ((key, self._makers[key]().request) for key in job.keys)
            try:
                # A submission whose answer was lost may have started all the same.
                return self._service.find(job.label) or self._service.submit(job.label, requests)
            except RateLimited:
                turned_away = True
                if running:
                    raise _QueueFull from None
                raise

        try:
            for _ in polls("The provider's batch queue is full. Waiting for open jobs to end."):
                with suppress(_QueueFull):
                    self._jobs.save(job.but(name=self.collector.patiently(start)))
                    break
        except BaseException as error:
            # After any other fault the job may yet appear, so its record stays for the next run.
            if not (turned_away or isinstance(error, Fatal)):
                raise
            self.collector.collect(job)
            self.collector.settle()
            if not (isinstance(error, Unanswered) and isinstance(error.__cause__, RateLimited)):
                raise
            if len(job.keys) == 1:
                raise Unanswered(
                    "The provider's batch queue has no room even for one request. Jobs from elsewhere may "
                    f"fill it: rerun later, or without --batch. ({error.__cause__})"
                ) from None
            return False
        return True
