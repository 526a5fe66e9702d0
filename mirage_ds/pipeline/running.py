"""`build`: photos in, a dataset out."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import click

from mirage_ds.billing.client import open_client
from mirage_ds.billing.ledger import CapReached, Ledger
from mirage_ds.billing.quote import Consent, NotApproved, Quote
from mirage_ds.dataset.manifest import Manifest, manifest_or_empty
from mirage_ds.editors.registry import DEMO_EDITOR
from mirage_ds.errors import MirageError
from mirage_ds.files import safe_name
from mirage_ds.pipeline.assemble import is_current, lineage, write
from mirage_ds.pipeline.category import CategoryBuild
from mirage_ds.pipeline.guard import check_plan, mend
from mirage_ds.pipeline.placing import show_parts, show_product
from mirage_ds.pipeline.preflight import Preflight, space_needed, without_reply
from mirage_ds.pipeline.prepare import Preparation, find_source
from mirage_ds.pipeline.progress import derived
from mirage_ds.pipeline.rounds import Rounds
from mirage_ds.processes.launch import assist, join_launch
from mirage_ds.processes.pool import worker_pool
from mirage_ds.settings import Settings
from mirage_ds.sources.discover import absolute, category_name
from mirage_ds.store.plans import back_up_plan
from mirage_ds.store.shortfall import shortfall
from mirage_ds.store.state import (
    Memory,
    check_folder,
    claimed,
    load_memory,
    load_states,
    removed_categories,
    save_memory,
    save_state,
)
from mirage_ds.store.workspace import Workspace


@dataclass(frozen=True)
class Built:
    out: Path
    manifest: Manifest | None = None
    """None after a dry run, and on every rank of a launcher but the first."""
    shortfall: str = ""
    """Why there are fewer samples than were asked for, if there are."""
    quote: Quote | None = None
    """What a dry run found."""
    url: str | None = None


def run_build(settings: Settings, flags: Collection[str] = (), *, approved: bool = True) -> Built:
    """`flags` names the options that were not taken from a recipe."""
    out = _choose_out(settings)
    launch = join_launch()
    if launch and launch.rank:
        if not settings.dry_run:
            assist(out, launch)
        return Built(out)
    check_folder(out)
    memory = load_memory(out)
    work, repo = settings.work or memory.work, settings.repo or memory.repo
    states = load_states(out)
    found = find_source(settings, states, [out, work] if work else [out])
    if not found and not states:
        raise MirageError(f"{out} holds no build to go on with. Name SOURCE, a folder of good photos.")
    pushing = settings.push and not settings.dry_run
    if pushing:
        _check_push(settings, repo, out)
    memory = memory.but(work=work, repo=repo)
    with (
        nullcontext() if settings.dry_run else claimed(out),
        worker_pool(Workspace(out), settings.num_processes, None if settings.dry_run else launch) as pool,
    ):
        client = open_client(out, work, settings.concurrency)
        consent = Consent(client.ledger, settings.max_cost, approved=approved)
        categories = Preparation(settings, set(flags), out, memory, client).categories(found)
        if settings.dry_run:
            check_plan(categories)
            return Built(
                out,
                quote=_dry_run(categories, Preflight(categories, settings, client, consent), client.ledger),
            )
        earlier = manifest_or_empty(out)
        if pushing:
            lineages = {name: each.making.lineage for name, each in earlier.categories.items()}
            _check_push(
                settings, repo, out, lineages | {each.name: lineage(each.state) for each in categories}
            )
        due = [category for category in categories if not is_current(out, category, earlier)]
        return _produce(out, categories, Rounds(due, settings, pool, client, consent), memory)


def _produce(out: Path, categories: Sequence[CategoryBuild], rounds: Rounds, memory: Memory) -> Built:
    """Mend what is damaged, see that nothing would be lost, make the samples, and write them."""
    earlier, ledger, due = manifest_or_empty(out), categories[0].client.ledger, rounds.categories
    for category in due:
        mend(category)
    check_plan(due)
    for category in due:
        if category.editor:
            show_product(category)
    # A work folder that was deleted takes its ledger along, but not the spending.
    ledger.record({"earlier": earlier.spent_usd} if not ledger.spent else {})
    cause = rounds.run(
        lambda now: _remember(out, {it.name: it for it in (*categories, *now)}.values(), memory)
    )
    due = rounds.categories
    for category in due:
        if category.editor:
            show_parts(category)
    failed = cause is not None and not isinstance(cause, CapReached | NotApproved)
    # A run that was cut short must not wipe out what an earlier one finished.
    fit = [each for each in due if not each.run.stalled or _kept(each) >= _floor(each, earlier, failed)]
    manifest = write(out, fit, ledger.spent)
    if cause and (failed or not manifest.samples):
        raise cause
    if not manifest.samples:
        raise MirageError(f"No sample was kept. {_shortfall(categories, manifest)}")
    return Built(out, manifest, str(cause) if cause else _shortfall(categories, manifest))


def _remember(out: Path, categories: Collection[CategoryBuild], memory: Memory) -> None:
    for category in categories:
        if category.editor and category.design.editor != DEMO_EDITOR:
            memory = memory.but(design=category.design, paints=category.state.paints)
    save_memory(out, memory)
    for category in categories:
        save_state(out, "started", category.grown)
        if category.editor and not category.state.paints:
            back_up_plan(category.client.replies.work, out, category.grown)


def _choose_out(settings: Settings) -> Path:
    if settings.out:
        return settings.out
    if not settings.source:
        raise MirageError("Name SOURCE, a folder of good photos, or set `source` in a recipe.")
    return Path(f"{safe_name(category_name(absolute(settings.source)))}-synth").absolute()


def require_repo(repo: str | None) -> str:
    if not repo:
        raise MirageError(
            "Publishing needs a repository: pass --repo OWNER/NAME, or set `repo` in the recipe."
        )
    return repo


def _check_push(
    settings: Settings, repo: str | None, out: Path, lineages: dict[str, str] | None = None
) -> None:
    from mirage_ds.dataset.push import check_push

    check_push(
        require_repo(repo),
        public=settings.public,
        replace=settings.replace,
        lineages=lineages,
        removed=removed_categories(out),
    )


def _dry_run(categories: Sequence[CategoryBuild], preflight: Preflight, ledger: Ledger) -> Quote:
    pending = [(category, attempt) for category in categories for attempt in derived(category).pending]
    unanswered = without_reply(pending, categories[0].client)
    space_needed(pending, unanswered)
    quote = preflight.quote(unanswered)
    for category in categories:
        defects = (
            f"{len(category.state.defects)} defects" if category.state.defects else "defects to be proposed"
        )
        count, buy = category.design.count, category.design.buy
        click.echo(
            f"{category.name}: {count} images ({_kept(category)} done) from "
            f"{len(category.state.photos)} photos, {defects}, by {category.state.editor}"
            + (f": {buy} of them, and grafts of those" if buy and buy < count else "")
        )
    click.echo(f"{preflight.describe(quote)}\nSpent so far: ${ledger.spent:.2f}.")
    return quote


def _kept(category: CategoryBuild) -> int:
    return sum(category.run.verdicts.values())


def _floor(category: CategoryBuild, earlier: Manifest, failed: bool) -> int:
    """How many samples an unfinished category needs to take the place of its last version."""
    had = earlier.categories[category.name].samples if category.name in earlier.categories else 0
    return had if failed else min(had, 1)


def _shortfall(categories: Sequence[CategoryBuild], manifest: Manifest) -> str:
    return "\n".join(
        line
        for each in categories
        if each.editor and each.name in manifest.categories
        for line in shortfall(each.workspace, each.name, manifest.categories[each.name], each.design.count)
    )
