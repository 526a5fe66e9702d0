"""`mirage-ds propose`."""

from pathlib import Path

from mirage_ds.billing.client import Client
from mirage_ds.billing.ledger import Ledger
from mirage_ds.billing.on_demand import OnDemand
from mirage_ds.billing.quote import Quote
from mirage_ds.billing.reply_cache import Replies
from mirage_ds.console import console
from mirage_ds.defects.catalogue import Catalogue, write_catalogue
from mirage_ds.defects.proposal import PHOTOS
from mirage_ds.defects.proposing import load_proposer, proposal_request
from mirage_ds.errors import MirageError
from mirage_ds.pipeline.photos import select
from mirage_ds.pipeline.prepare import check_server
from mirage_ds.pipeline.propose import TRIES, propose
from mirage_ds.providers.options import Options
from mirage_ds.settings import Settings
from mirage_ds.sources.discover import find_photos
from mirage_ds.sources.images import read_image, shared_depth


def write_proposals(source: Path, vlm: str, out: Path, settings: Settings) -> Catalogue:
    """A catalogue for every category of `source`."""
    if out.exists():
        raise MirageError(f"{out} exists, and may hold your edits. Delete it or name another --out.")
    check_server(settings.base_url, vlm)
    work = settings.work or out.with_name(f"{out.name}.work")
    found = select(find_photos(source, skip=[work], products=settings.category).categories, settings.category)
    proposer = load_proposer(vlm, Options(settings.vlm_price, settings.base_url, settings.timeout))
    ledger = Ledger(work / f"{out.name}.ledger.jsonl")
    shown = {}
    for name, photos in found.items():
        paths = [photo.path for photo in photos[:: max(1, len(photos) // PHOTOS)][:PHOTOS]]
        bits = shared_depth(paths)
        # Downsized at once: only the request's small copies stay in memory.
        shown[name] = proposal_request(name, [read_image(path, bits=bits) for path in paths]).images
    quote, client = Quote(), Client(Replies(work), ledger)
    quote.add(proposer, len(found), TRIES * len(found))
    fetch = OnDemand(client, quote, settings.max_cost).fetch
    defects, author = {}, ""
    for name, pictures in shown.items():
        console.print(f"Asking {proposer.name} about {name}...")
        defects[name], author = propose(client, proposer, name, pictures, fetch)
    catalogue = Catalogue(defects, author)
    write_catalogue(out, catalogue)
    console.print(f"Wrote {out} (${ledger.spent:.2f} spent). Edit it, then pass it to build as --defects.")
    return catalogue
