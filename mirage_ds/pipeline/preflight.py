"""What must hold before money is spent: a quote, consent, keys that work and models that load."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import cast

from mirage_ds.billing.batch_jobs import DISCOUNT, BatchService, Collector
from mirage_ds.billing.client import Client
from mirage_ds.billing.quote import Consent, Quote
from mirage_ds.console import console
from mirage_ds.dataset.licences import check_licence
from mirage_ds.defects.proposing import load_proposer
from mirage_ds.editors.framing import needs_window
from mirage_ds.iterating import in_parallel
from mirage_ds.pipeline import propose
from mirage_ds.pipeline.category import CategoryBuild, Item, largest_photo
from mirage_ds.pipeline.editing import request_of
from mirage_ds.pipeline.prepare import options_of
from mirage_ds.pipeline.progress import derived
from mirage_ds.processes.pool import WorkerPool
from mirage_ds.processes.task import LoadTask, Model
from mirage_ds.providers.service import Batching, Proposer
from mirage_ds.runtime import threads_for
from mirage_ds.settings import Settings
from mirage_ds.store.paths import replies_folder
from mirage_ds.store.results import load_result
from mirage_ds.store.space import ANNOUNCED_FROM, REPLY_BYTES, check_writable, in_units
from mirage_ds.types import Place


def without_reply(items: Iterable[Item], client: Client) -> list[Item]:
    """The attempts that an image model has yet to answer."""
    lacking = [
        (category, attempt)
        for category, attempt in items
        if category.place_of(attempt) in (Place.REMOTE, Place.DEVICE)
        and not load_result(category.workspace, attempt.id)
    ]
    # The windows of large photos are placed now in any case, so that they are stored before they are sent.
    fresh = client.replies.is_empty()
    asked = [
        (c, attempt)
        for c, attempt in lacking
        if not fresh or needs_window(attempt.photo.shape, c.service.sizes)
    ]
    by_photo = sorted(asked, key=lambda item: item[1].photo.id)
    found = in_parallel(
        lambda it: client.replies.find(request_of(*it)[0]), by_photo, threads_for(largest_photo(asked))
    )
    stored = {attempt.id for (_, attempt), file in zip(by_photo, found, strict=True) if file}
    return [item for item in lacking if item[1].id not in stored]


def in_open_jobs(items: Sequence[Item], client: Client) -> dict[str, str]:
    """By attempt id: the keys of the requests that a batch job holds, this dataset's or another's."""
    queued = {name: client.jobs.queued(name) for name in {category.service.name for category, _ in items}}
    asked = sorted(
        (item for item in items if queued[item[0].service.name]), key=lambda item: item[1].photo.id
    )
    return {
        attempt.id: key
        for category, attempt in asked
        if (key := request_of(category, attempt)[0]) in queued[category.service.name]
    }


class Preflight:
    def __init__(
        self, categories: Sequence[CategoryBuild], settings: Settings, client: Client, consent: Consent
    ) -> None:
        self._categories, self._settings, self._client, self._consent = categories, settings, client, consent
        self._discount = DISCOUNT if settings.batch else 1.0
        self._load_proposer = cache(load_proposer)
        self._cleared = False
        check_licence(settings.licence)
        remote = {
            each.service.name: each.service
            for each in categories
            if each.place is Place.REMOTE and each.orders.extends
        }
        client.suit(remote.values())
        self.batching = [cast(BatchService, each) for each in remote.values() if isinstance(each, Batching)]

    def proposer(self, category: CategoryBuild) -> Proposer:
        options = options_of(category.design, self._settings.timeout, vlm=True)
        return self._load_proposer(category.state.proposer, options)

    def quote(self, to_buy: Sequence[Item] | None = None) -> Quote:
        """For `to_buy`, by default all that is pending, and for the replacements that it may need."""
        dealt = {category: derived(category) for category in self._categories}
        if to_buy is None:
            pending = [(category, attempt) for category in dealt for attempt in dealt[category].pending]
            to_buy = without_reply(pending, self._client)
        for service in self.batching:
            Collector(service, self._client).settle(write=not self._settings.dry_run)
        queued = in_open_jobs(to_buy, self._client)
        counts = Counter(category for category, attempt in to_buy if attempt.id not in queued)
        quote = Quote(queued=len(queued))
        for category, found in dealt.items():
            count, spare = counts[category], found.spare
            if category.editor and not category.state.defects:
                quote.add(self.proposer(category), 1, propose.TRIES)
                count = min(category.design.count, category.design.buy or category.design.count)
                spare -= count
            if category.place is Place.REMOTE and (found.pending or count):
                quote.add(category.service, count, count + spare, self._discount)
        return quote

    def describe(self, quote: Quote) -> str:
        return quote.describe(self._client.concurrency, batch=self._settings.batch)

    def clear(self, pool: WorkerPool, to_buy: Sequence[Item] | None = None) -> None:
        """Once a run, so that no reply is bought that could not be used."""
        if self._cleared:
            return
        quote, ledger = self.quote(to_buy), self._client.ledger
        self._consent.obtain(quote, self.describe(quote))
        if not any(ledger.affords(service.ceiling * self._discount) for service in quote.services.values()):
            self._client.stop(ledger.full())
            return
        check_writable(replies_folder(self._client.replies.work))
        for service in quote.services.values():
            service.connect()
        load_models(pool, self._categories)
        self._cleared = True


def load_models(pool: WorkerPool, categories: Iterable[CategoryBuild]) -> None:
    """The masker and the filters, which every edit will need."""
    models: dict[Model | None, None] = {}
    for category in categories:
        models |= dict.fromkeys([*(model for _, model in category.filters), category.masker_model])
    for model in filter(None, models):
        console.print(f"Loading {model.spec}...")
        pool.submit(LoadTask(model=model)).result()


def space_needed(items: Sequence[Item], unanswered: Sequence[Item]) -> dict[Path, float]:
    """About how many bytes these attempts will add below each folder."""
    needs: dict[Path, float] = defaultdict(float)
    for category, attempt in items:
        if not load_result(category.workspace, attempt.id):
            copy = category.workspace.picture(attempt.photo.picture)
            size = copy.stat().st_size if copy.exists() else 1.5 * math.prod(attempt.photo.shape)
            # The image and its place in a shard; an image model adds an aligned edit and a heatmap.
            needs[category.workspace.root] += size * (2.1 if category.state.paints else 3.5)
    for category in {category for category, _ in items}:
        # New shards are written before the old ones go.
        old = category.written.category.shards if category.written.category else ()
        needs[category.workspace.root] += sum(shard.size for shard in old)
    for category, _ in unanswered:
        needs[category.client.replies.work] += REPLY_BYTES * bool(category.service.sizes)
    if (total := sum(needs.values())) >= ANNOUNCED_FROM:
        console.print(f"This build will take about {in_units(total)} of disk space.")
    return needs
