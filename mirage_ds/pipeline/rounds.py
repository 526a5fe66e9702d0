"""Rounds of attempts, until every category has its count."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import chain, zip_longest

from mirage_ds.billing.batch_orders import Batches
from mirage_ds.billing.client import Client
from mirage_ds.billing.early_stop import EarlyStop
from mirage_ds.billing.quote import Consent, NotApproved
from mirage_ds.console import progress_bars
from mirage_ds.errors import MirageError
from mirage_ds.pipeline.category import CategoryBuild, Item, Step
from mirage_ds.pipeline.editing import order
from mirage_ds.pipeline.preflight import Preflight, in_open_jobs, load_models, space_needed, without_reply
from mirage_ds.pipeline.progress import derived, next_step
from mirage_ds.pipeline.propose import propose_for
from mirage_ds.pipeline.scheduler import Scheduler
from mirage_ds.processes.pool import WorkerPool
from mirage_ds.settings import Settings
from mirage_ds.store.results import load_result
from mirage_ds.store.space import check_space
from mirage_ds.types import Place

PILOT = 40
"""A large batch starts with a job of this size, since a submitted job is paid for whatever it returns."""


class Rounds:
    def __init__(
        self,
        categories: Sequence[CategoryBuild],
        settings: Settings,
        pool: WorkerPool,
        client: Client,
        consent: Consent,
    ) -> None:
        self.categories, self._settings, self._pool, self._client = categories, settings, pool, client
        self._preflight = Preflight(categories, settings, client, consent)
        self._early_stop = EarlyStop(client.concurrency, lenient=settings.keep_going)
        self._scheduler = Scheduler(pool, client, self._early_stop)
        self._batches = {service.name: Batches(service, client) for service in self._preflight.batching}

    def run(self, remember: Callable[[Sequence[CategoryBuild]], None] = lambda _: None) -> Exception | None:
        """Returns why some attempts were left unfinished, if any were.

        `remember` stores the plan. It is not called before the options have proved usable, so that a
        refused run leaves nothing for the next to inherit.
        """
        self._collect()
        if unproposed := [each for each in self.categories if each.editor and not each.state.defects]:
            self._preflight.clear(self._pool)
            self.categories = [
                propose_for(each, self._preflight.proposer(each)) if each in unproposed else each
                for each in self.categories
            ]
            remember(self.categories)
        first = True
        while items := self._pending():
            unanswered = self._unanswered([item for item in items if item[0].orders.extends])
            check_space(space_needed(items, unanswered))
            self._check(items, [item for item in unanswered if item[0].place is Place.REMOTE], first=first)
            remember(self.categories)
            later = "Grafting" if all(attempt.donor for _, attempt in items) else "Replacing rejects"
            self._round(items, unanswered, "Making samples" if first else later)
            first = False
        remember(self.categories)
        stalled = any(category.run.stalled for category in self.categories)
        return (self._client.stopped or self._scheduler.unanswered) if stalled else None

    def _pending(self) -> list[Item]:
        local: list[Item] = []
        bought: list[list[Item]] = []
        for category in self.categories:
            items = [(category, attempt) for attempt in derived(category).pending]
            bought.append([item for item in items if category.place_of(item[1]) is Place.REMOTE])
            here = (item for item in items if category.place_of(item[1]) is not Place.REMOTE)
            local += sorted(here, key=lambda item: item[1].photo.id)
        # Categories take turns, so that a cap which cuts the run short leaves some of each.
        return local + [item for item in chain.from_iterable(zip_longest(*bought)) if item]

    def _collect(self, keys: Collection[str] = ()) -> None:
        for batches in self._batches.values():
            batches.collector.wait(keys)

    def _unanswered(self, items: list[Item]) -> list[Item]:
        """Waits first for replies in another dataset's batch job, unless our own jobs can run meanwhile."""
        unanswered = without_reply(items, self._client)
        to_buy = [item for item in unanswered if item[0].place is Place.REMOTE]
        queued = {} if self._client.stopped else in_open_jobs(to_buy, self._client)
        if not queued or (self._settings.batch and len(queued) < len(to_buy)):
            return unanswered
        self._collect(queued.values())
        return without_reply(unanswered, self._client)

    def _check(self, items: list[Item], to_buy: list[Item], *, first: bool) -> None:
        """Raise now what would stop the round."""
        if to_buy and not self._client.stopped:
            try:
                self._preflight.clear(self._pool, to_buy)
            except NotApproved as refusal:
                if first:
                    raise
                self._client.stop(refusal)
        elif first:
            load_models(self._pool, [item[0] for item in dict(items).items() if _needs_model(item)])

    def _round(self, items: list[Item], unanswered: list[Item], title: str) -> None:
        to_buy = [item for item in unanswered if item[0].place is Place.REMOTE]
        if self._settings.batch and to_buy and not self._client.stopped:
            proven = self._settings.keep_going or any(any(c.run.verdicts.values()) for c in self.categories)
            if not proven and len(to_buy) > 2 * PILOT:
                items = to_buy = to_buy[:PILOT]
            self._buy_in_batches(to_buy)
            unanswered = [item for item in unanswered if item[0].place is not Place.REMOTE]
        for category, attempt in unanswered:
            category.run.unanswered.add(attempt.id)
        with progress_bars() as bars:
            bar = bars.add_task(title, total=len(items))
            self._scheduler.run(items, lambda: bars.advance(bar))

    def _buy_in_batches(self, items: Sequence[Item]) -> None:
        for _, attempt in items:
            self._early_stop.admit(attempt.id)
        try:
            for name, batches in self._batches.items():
                batches.buy([partial(order, *item) for item in items if item[0].service.name == name])
        except MirageError as error:
            self._client.stop(error)


def _needs_model(item: Item) -> bool:
    category, attempt = item
    if not load_result(category.workspace, attempt.id):
        return category.editor is not None or attempt.id in category.orders.edited
    return isinstance(step := next_step(*item), Step) and step.place is Place.DEVICE
