"""What a painter or a graft is told about where and how large, and the picture that shows it to the user."""

from collections.abc import Callable, Collection
from functools import reduce
from typing import cast

import numpy as np

from mirage_ds.console import console
from mirage_ds.editors.grafts import Grafter
from mirage_ds.editors.painter import Brush, Limits, Painter
from mirage_ds.errors import MirageError
from mirage_ds.iterating import in_parallel
from mirage_ds.pipeline.category import CategoryBuild
from mirage_ds.runtime import shared, threads_for
from mirage_ds.sheets import Tile, draw_sheet, spread, tile
from mirage_ds.store.sites import Album, allowed, has_room, photo_of, product_in
from mirage_ds.store.state import Attempt, CategoryState, Photo
from mirage_ds.store.workspace import Workspace
from mirage_ds.types import Defect, Mask, Reason, Rejected

SHOWN = 12
GUIDING_EXAMPLES = 8
"""How many real defects show the painter where defects occur."""


def brush_of(category: CategoryBuild) -> Brush:
    return _brush(cast(Painter, category.editor).study, category.workspace, category.studied)


@shared(2)
def _brush(study: Callable[[Album], Brush], workspace: Workspace, studied: tuple[str, ...]) -> Brush:
    return study(Album(workspace, studied))


def product_of(category: CategoryBuild, picture: str) -> Mask:
    return product_in(category.workspace, category.studied, picture)


def grafter_of(category: CategoryBuild, donor: str, defect: str) -> Grafter:
    if pictures := category.gift(donor, defect):
        return _grafter(category, *pictures)
    raise Rejected(Reason.NO_PLACE, "its donor is gone")


@shared(256)
def _grafter(category: CategoryBuild, image: str, mask: str) -> Grafter:
    workspace = category.workspace
    return Grafter(photo_of(workspace, image), workspace.mask(mask), product_of(category, image))


@shared(4)
def _favoured(category: CategoryBuild, picture: str) -> Mask | None:
    source, product = photo_of(category.workspace, picture), product_of(category, picture)
    guides = spread([(it.id, name) for it in category.state.examples for name in it.marks], GUIDING_EXAMPLES)
    places = (grafter_of(category, *guide).place_in(source, product) for guide in guides)
    found = [place for place in places if place is not None]
    return reduce(np.logical_or, found) if found else None


def lost_region(category: CategoryBuild, attempt: Attempt) -> Rejected | None:
    """The verdict on any edit, where the defect's region is not in the photo."""
    site = category.site(attempt.photo, attempt.defect.name)
    if site.is_free or has_room(category.workspace, site):
        return None
    return Rejected(Reason.NO_PLACE, "its region cannot be found in the photo, or lies outside --roi")


def without_parts(category: CategoryBuild, defect: Defect) -> Rejected | None:
    """The verdict on a defect that the painter could paint only with the model that --no-parts rules out."""
    needs_parts = getattr(category.editor, "needs_parts", None)
    if category.design.parts or not (needs_parts and needs_parts(defect)):
        return None
    return Rejected(Reason.NO_PLACE, "--no-parts leaves out the defects of whole parts")


def own_kinds(category: CategoryBuild) -> tuple[Defect, ...]:
    """The painter's own defects, less those that it says do not suit the product."""
    offered = [each for each in cast(Painter, category.editor).defects if not without_parts(category, each)]
    kept = tuple(getattr(brush_of(category), "suited", tuple)(offered))
    if left_out := ", ".join(each.name for each in offered if each not in kept):
        console.print(f"{category.name}: not painted, as they do not suit the product: {left_out}.")
    return kept


def paintable(state: CategoryState, editor: object, placed: Collection[str] = ()) -> CategoryState:
    """Without the defects that a painter cannot draw, which it names. All of them is an error.

    Those that are `placed` have a region, which can show the painter a part that it would not know.
    """
    if not state.paints:
        return state
    painter = cast(Painter, editor)
    in_region = getattr(painter, "can_paint_in_region", painter.can_paint)
    if refused := [d for d in state.defects if not (in_region if d.name in placed else painter.can_paint)(d)]:
        problem = (
            f"The {painter.name} editor cannot paint these defects of {state.name!r}: "
            f"{', '.join(repr(defect.name) for defect in refused)}. Name each after one of its kinds "
            f"({', '.join(defect.name for defect in painter.defects)}), or use an image model."
        )
        if len(refused) == len(state.defects):
            raise MirageError(problem)
        console.print(f"{problem} Going on with the others.")
    return state.but(defects=tuple(defect for defect in state.defects if defect not in refused))


def limits_of(category: CategoryBuild, attempt: Attempt) -> Limits:
    if rejected := lost_region(category, attempt):
        raise rejected
    site, (least, most) = category.site(attempt.photo, attempt.defect.name), category.areas(attempt.defect)
    roi = allowed(category.workspace, site)
    if attempt.donor or not category.state.examples:
        return Limits(roi, least, most or 1.0)
    areas = tuple(example.area for example in category.state.examples)
    return Limits(roi, least, most or 1.0, areas, None if site.region else _favoured(category, site.photo))


def show_product(category: CategoryBuild) -> None:
    """Leave a picture of what is taken for the product, with the regions on it."""
    workspace, photos = category.workspace, category.state.photos

    def shown(photo: Photo) -> Tile:
        pixels = photo_of(workspace, photo.picture)
        regions = (allowed(workspace, category.site(photo, name)) for name in (*category.state.regions, ""))
        outlines = [region for region in regions if region is not None]
        return tile(pixels, photo.file, 256, product_of(category, photo.picture), outlines)

    pixels = photos[0].shape[0] * photos[0].shape[1]
    few = spread(photos, max(3, min(SHOWN, 24_000_000 // pixels)))
    title = f"{category.name}: the product in green, and any regions in other colours"
    draw_sheet(
        workspace.sheet(category.name, "product"), title, [*in_parallel(shown, few, threads_for(pixels))]
    )


def show_parts(category: CategoryBuild) -> None:
    """Leave a picture of the parts, if the painter has had to learn them, and has found some."""
    painted = category.state.paints and category.run.verdicts.keys() - category.written.outcomes.keys()
    parts = getattr(brush_of(category), "parts", None) if painted else None
    if parts and (found := parts()):
        tiles = [tile(photo, f"{len(each)} parts", 256, None, each) for photo, each in found]
        draw_sheet(category.workspace.sheet(category.name, "parts"), f"{category.name}: its parts", tiles)
