"""Getting an attempt's edit: painted here, or aligned from the reply of a model on a device or far away."""

from functools import partial
from pathlib import Path
from typing import Any

from mirage_ds.arrays import paste
from mirage_ds.billing.reply_cache import Order
from mirage_ds.editors.framing import Frame, frame_of, needs_window, plan_frame, to_editor
from mirage_ds.errors import MirageError
from mirage_ds.legacy.windows import window_focus
from mirage_ds.pipeline.category import EXACT, CategoryBuild, Stalled, Step
from mirage_ds.pipeline.labelling import label_key, measure
from mirage_ds.pipeline.placing import brush_of, grafter_of, limits_of, product_of
from mirage_ds.pipeline.plan import seeded
from mirage_ds.pipeline.tasks import AlignTask, EditTask, aligned
from mirage_ds.providers.service import Request
from mirage_ds.store.results import Edit, Result, save_result
from mirage_ds.store.sites import allowed, photo_of
from mirage_ds.store.state import Attempt
from mirage_ds.types import Mask, Place, Rejected

REAL, GRAFT = "real", "graft"
"""The `editor` of an example, and of a graft."""


def edit_step(category: CategoryBuild, attempt: Attempt) -> Step:
    if category.place_of(attempt) is Place.CPU:
        return Step(Place.CPU, partial(_bring if attempt.real else _paint, category, attempt))
    if attempt.id not in category.run.unanswered:
        return _receiving(category, attempt)

    def answered(_: object) -> None:
        category.run.unanswered.discard(attempt.id)

    if model := category.editor_model:
        key, frame = request_of(category, attempt)
        task = EditTask(
            model=model,
            key=key,
            replies=category.client.replies.work,
            source=attempt.photo.picture,
            frame=frame,
            prompt=attempt.prompt,
            repeat=attempt.repeat,
        )
        return Step(Place.DEVICE, task, answered)
    return Step(Place.REMOTE, partial(_buy, category, attempt), answered)


def _bring(category: CategoryBuild, attempt: Attempt) -> None:
    example = category.example(attempt.id)
    edit = Edit(picture=example.image, exact=example.mask, window=attempt.photo.whole)
    save_result(
        category.workspace, attempt.id, Result(editor=REAL, edit=edit, made_for=category.made_for(attempt))
    )


def _paint(category: CategoryBuild, attempt: Attempt) -> None:
    source, workspace = photo_of(category.workspace, attempt.photo.picture), category.workspace
    name = GRAFT if attempt.donor else category.state.editor
    try:
        limits, rng = limits_of(category, attempt), seeded(attempt.id)
        if attempt.donor:
            grafter = grafter_of(category, attempt.donor, attempt.defect.name)
            painting = grafter.graft(source, product_of(category, attempt.photo.picture), limits, rng)
        else:
            painting = brush_of(category).paint(source.copy(), attempt.defect, limits, rng)
    except Rejected as rejected:
        result = Result.of_failure(name, rejected)
    else:
        # A plug-in painter may spill; the label must be right all the same.
        image = paste(source, painting.image, painting.mask)
        edit = Edit(
            picture=workspace.put(image), exact=workspace.put(painting.mask), window=attempt.photo.whole
        )
        result = Result(editor=name, edit=edit)
        if category.masker == EXACT or attempt.donor:  # Labelling now saves decoding the pictures again.
            label = measure(
                workspace, category.site(attempt.photo, attempt.defect.name), image, painting.mask, edit
            )
            result.labels[label_key(category, attempt, edit.exact, None)] = label
    result.made_for = category.made_for(attempt)
    save_result(workspace, attempt.id, result)


def order(category: CategoryBuild, attempt: Attempt) -> Order:
    """The attempt's request. Its key and frame are remembered, since only sending it needs its pixels."""
    key, frame = category.run.requests.get(attempt.id) or (None, _frame(category, attempt))
    made = _order(category, attempt, frame, key)
    category.run.requests[attempt.id] = made.key, frame
    return made


def _order(category: CategoryBuild, attempt: Attempt, frame: Frame, key: str | None = None) -> Order:
    request = Request(
        attempt.prompt,
        (to_editor(photo_of(category.workspace, attempt.photo.picture), frame),),
        attempt.repeat,
    )
    return Order(category.service, request, key) if key else Order.of(category.service, request)


def _frame(category: CategoryBuild, attempt: Attempt) -> Frame:
    """The window of a large photo is chosen once and stored, so that no later product finder can move it."""
    photo, sizes, workspace = attempt.photo, category.service.sizes, category.workspace
    if not needs_window(photo.shape, sizes):
        return frame_of(photo.whole, sizes)
    if window := category.state.windows.get(attempt.id):
        return frame_of(window, sizes)

    def around(focus: Mask) -> Frame:
        return plan_frame(photo.shape, sizes, focus.copy, seeded(attempt.id))

    site, replies, frame = category.site(photo, attempt.defect.name), category.client.replies, None
    if not replies.is_empty():
        # Work format 1 stored no windows, so a reply of its time is found only by placing one as it did.
        old = around(workspace.mask(site.roi) if site.roi else window_focus(photo_of(workspace, site.photo)))
        frame = old if replies.find(_order(category, attempt, old).key) else None
    if not frame:
        roi = allowed(workspace, site)
        frame = around(product_of(category, site.photo) if roi is None else roi)
    category.run.windows[attempt.id] = frame.window
    return frame


def request_of(category: CategoryBuild, attempt: Attempt) -> tuple[str, Frame]:
    if attempt.id not in category.run.requests:
        order(category, attempt)
    return category.run.requests[attempt.id]


def _buy(category: CategoryBuild, attempt: Attempt) -> None:
    request = order(category, attempt)
    try:
        category.client.fetch(request)
    except MirageError as error:
        raise Stalled(error) from None


def _receiving(category: CategoryBuild, attempt: Attempt) -> Step:
    """Align the attempt's stored reply, or the file that is being imported."""
    workspace, source = category.workspace, attempt.photo.picture

    def keep(result: Any) -> None:
        save_result(workspace, attempt.id, Result.model_validate(result))

    def task(file: Path, reader: str | None, frame: Frame) -> Step:
        work = AlignTask(
            file=file.absolute(), editor=category.state.editor, reader=reader, source=source, frame=frame
        )
        return Step(Place.CPU, work, keep)

    def here() -> Result:
        key, frame = request_of(category, attempt) if category.editor else (None, None)
        if not (key and frame) or (raw := category.client.replies.get(key)) is None:
            raise Stalled
        return aligned(workspace, category.service.read(raw), source, frame)

    if attempt.id in category.orders.edited:
        return task(category.orders.edited[attempt.id], None, frame_of(attempt.photo.whole, ()))
    # A user's own code is not imported into every worker only to read a reply.
    if attempt.id in category.run.requests and not category.own_code:
        key, frame = category.run.requests[attempt.id]
        if file := category.client.replies.find(key):
            return task(file, category.design.editor, frame)
    return Step(Place.CPU, here, keep)
