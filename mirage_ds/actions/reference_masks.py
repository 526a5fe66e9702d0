"""Reference masks for calibration: the reviewer's, the user's files, or ones that an image model draws."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby, zip_longest
from pathlib import Path

import cv2
import numpy as np

from mirage_ds.arrays import region
from mirage_ds.billing.reply_cache import Order
from mirage_ds.console import console
from mirage_ds.editors.framing import from_editor, plan_frame, to_editor
from mirage_ds.errors import MirageError
from mirage_ds.pipeline.category import CategoryBuild
from mirage_ds.pipeline.plan import seeded
from mirage_ds.pipeline.tasks import picture_in
from mirage_ds.providers.service import Editor, Request
from mirage_ds.sources.folders import MASK_SUFFIX, list_images
from mirage_ds.store.workspace import Outcome
from mirage_ds.text import some
from mirage_ds.types import Heatmap, Mask, Pixels, Reason, Rejected

PROMPT = (
    "The first image shows a good part. The second shows the same part with this defect: {name}. "
    "Answer with a segmentation mask of the second image, in exactly its framing: pure white on the whole "
    "defect, pure black everywhere else. No grey, no outline, no text, nothing of the photo."
)


def reference_files(folder: Path, outcomes: Sequence[Outcome]) -> dict[str, Path]:
    """By sample id. A file that names no sample is an error, since it would silently not count."""
    ids = {outcome.sample.id for outcome in outcomes if outcome.heatmap}
    files = {MASK_SUFFIX.sub("", path.stem): path for path in list_images(folder)}
    if strays := [path.name for name, path in files.items() if name not in ids]:
        raise MirageError(
            f"{folder} holds masks that belong to no sample with a heatmap: {some(strays)}. "
            "Name each file after its sample's id."
        )
    return files


def varied(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The defect types taking turns. The order ignores the threshold, so a second fit buys nothing new."""
    ordered = sorted(outcomes, key=lambda each: (each.sample.defect_type, each.sample.id))
    kinds = [list(group) for _, group in groupby(ordered, lambda each: each.sample.defect_type)]
    return [each for each in chain.from_iterable(zip_longest(*kinds)) if each]


def drawn_references(
    category: CategoryBuild, outcomes: Sequence[Outcome], model: Editor, fetch: Callable[[Order], bytes]
) -> Iterator[tuple[Outcome, Mask]]:
    """Ask for one mask at a time, as the caller needs them, and pass over those that are no masks."""
    for outcome in outcomes:
        assert outcome.edit and outcome.heatmap
        source, edit = category.workspace.pixels(outcome.source), category.workspace.pixels(outcome.edit)
        heatmap = category.workspace.heatmap(outcome.heatmap)
        # From the heatmap and not the mask, so that a new threshold asks for the same pictures.
        focus = heatmap >= heatmap.max() / 2
        frame = plan_frame(source.shape, model.sizes, focus.copy, seeded(outcome.sample.id))
        pictures = (to_editor(source, frame), to_editor(edit, frame))
        order = Order.of(model, Request(PROMPT.format(name=outcome.sample.defect_type), pictures))
        answer, mask = model.read(fetch(order)), np.zeros(heatmap.shape, bool)
        try:
            drawing = from_editor(picture_in(answer), frame)
            mask[region(frame.window)] = as_mask(drawing, heatmap[region(frame.window)])
        except Rejected as rejected:
            console.print(f"No reference for {outcome.sample.id}: {rejected}")
        else:
            yield outcome, mask


def as_mask(drawing: Pixels, heatmap: Heatmap) -> Mask:
    """Image models also answer with the photo, an overlay, or a blob in the wrong place."""
    grey = drawing if drawing.ndim == 2 else cv2.cvtColor(drawing, cv2.COLOR_RGB2GRAY)
    if np.mean((grey > 48) & (grey < 207)) > 0.05:
        raise Rejected(Reason.NO_IMAGE, "the reply is not black and white.")
    mask = np.asarray(cv2.resize(grey, heatmap.shape[::-1], interpolation=cv2.INTER_AREA) > 127)
    if not 0 < mask.mean() <= 0.5:
        raise Rejected(Reason.NO_IMAGE, "the mask is empty, or covers most of the picture.")
    if heatmap[mask].mean() <= 3 * heatmap[~mask].mean():
        raise Rejected(Reason.UNALIGNED, "the mask does not lie on what changed.")
    return mask
