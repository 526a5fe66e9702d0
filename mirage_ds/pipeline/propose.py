"""Asking a VLM for a category's defects."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mirage_ds.billing.client import Client
from mirage_ds.billing.reply_cache import Order
from mirage_ds.console import console
from mirage_ds.defects.catalogue import Catalogue, write_catalogue
from mirage_ds.defects.proposal import PHOTOS, parse_proposal, proposal_request
from mirage_ds.errors import MirageError
from mirage_ds.pipeline.category import CategoryBuild
from mirage_ds.pipeline.placing import paintable
from mirage_ds.providers.service import Proposer, Request
from mirage_ds.types import Defect, Pixels

TRIES = 3


def propose(
    client: Client,
    proposer: Proposer,
    category: str,
    photos: Sequence[Pixels],
    fetch: Callable[[Order], bytes],
) -> tuple[tuple[Defect, ...], str]:
    """Ten defects, and who wrote them."""
    request, repeat, bought, problem = proposal_request(category, photos), 0, 0, ""
    # Stored answers are read again for free, so a rerun after a failure gets fresh tries.
    while bought < TRIES:
        order = Order.of(proposer, Request(request.prompt, request.images, repeat))
        bought += not client.replies.find(order.key)
        answer, repeat = proposer.read(fetch(order)), repeat + 1
        try:
            if answer.content is None:
                raise MirageError(f"no answer ({answer.detail or answer.reason})")
            return parse_proposal(answer.content), f"model-written by {answer.model}"
        except MirageError as error:
            problem = str(error)
    raise MirageError(
        f"{proposer.name} gave no usable defects for {category!r} in {TRIES} tries: {problem.rstrip('.')}. "
        "Try another --vlm, or write a catalogue and pass --defects."
    )


def propose_for(category: CategoryBuild, proposer: Proposer) -> CategoryBuild:
    """The category with its defects, which are saved as a catalogue."""
    state, client = category.state, category.client
    photos = [category.workspace.pixels(picture) for picture in category.studied[:PHOTOS]]
    defects, author = propose(client, proposer, state.name, photos, client.fetch)
    file = category.workspace.proposal(state.name)
    write_catalogue(file, Catalogue({state.name: defects}, author))
    console.print(f"{proposer.name} proposed {len(defects)} defects for {state.name}: {file}")
    return replace(category, state=paintable(state.but(defects=defects, defects_by=author), category.editor))
