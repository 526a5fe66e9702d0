"""Signs that someone has sorted photos by name, in words that may not be known here."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from mirage_ds.iterating import grouped
from mirage_ds.sources.layouts import Place
from mirage_ds.sources.names import (
    VOUCHING,
    Kind,
    hints_at_defect,
    is_dated,
    is_generic,
    is_serial,
    kind_of,
    words_of,
)
from mirage_ds.sources.reasons import REMEDY, Cause, Reason
from mirage_ds.text import some


def sort_by_file_name(photos: Sequence[Path]) -> dict[Path, Reason]:
    """Those of one folder's photos that their names, or those of the others, speak against."""
    kinds = {path: kind_of(path.stem) for path in photos}
    product = set(words_of(photos[0].parent.name))
    named = [path for path in photos if hints_at_defect(path.stem, product)]
    others = [path for path in photos if kinds[path] not in VOUCHING]
    if named and len(others) == len(photos):
        question = (
            f"By name, these are damaged or show defects: {some(named)}. Move them away or, if they are "
            "good photos, put all the photos in a folder named good."
        )
        return dict.fromkeys(photos, Reason(Cause.UNCLEAR, named[0], question))
    # One `good_example.png` among many says nothing about the others.
    if named or len(others) <= 0.8 * len(photos):
        return {path: Reason(Cause.NAMED if path in named else Cause.UNSORTED) for path in others}
    return {}


def sort_by_folder(
    photos: Sequence[Path], places: Mapping[Path, Place], size: Callable[[Path], object]
) -> dict[Path, Reason]:
    """Those among photos that nothing vouches for whose folders may be classes, such as `stain`."""
    loose = grouped((photo.parent, photo) for photo in photos)
    below = grouped(
        (above, photo)
        for folder, group in loose.items()
        for above in (folder, *folder.parents)
        for photo in group
    )
    children = grouped((folder.parent, folder) for folder in sorted(below) if folder.parent in places)
    rejects = grouped(
        (doubt.witness.parent, doubt.witness)
        for folder, place in places.items()
        if (doubt := place.doubt) and doubt.cause is Cause.NAMED and doubt.witness == folder
    )
    found: dict[Path, Reason] = {}
    for folder, inside in children.items():
        own, place = loose.get(folder, []), places[folder]
        named = [it for it in inside if it != folder and _is_named(it.name)]
        if 0 < len(own) <= 2 <= len(named) and _are_strays(own, [below[it] for it in inside], size):
            found |= dict.fromkeys(own, Reason(Cause.OVERVIEW))
            own = []
        own = own or [photo for it in inside if is_generic(it.name) for photo in loose.get(it, ())] * bool(
            named
        )
        dated = [it for it in inside if is_dated(it.name)]
        if not named and (own or dated or place.settled):
            named = _named_further_down(folder, {photo.parent for photo in below[folder]})
        numbered = place.train and [it.name for it in inside] == ["0", "1"]
        if not (named := inside if numbered else named):
            continue
        # `gear_ng` beside `gear` is the other half of that product, but `scratch` is one class of several.
        classes = [it for it in rejects.get(folder, ()) if not any(_extends(it, other) for other in named)]
        if own:
            beside = "the photos beside them"
        elif classes or dated:
            beside = some([it.name for it in classes or dated])
        elif len(inside) > 1 and (place.settled or numbered or _is_damaged_twin(named)):
            beside = "each other" if len(named) > 1 else "the others"
        else:
            continue
        question = (
            f"In {some([folder])}, the photos in {some([it.name for it in named])} are set apart from "
            f"{beside}, and some may show defects. {REMEDY} If the folders are products, give each a good "
            "folder."
        )
        found = dict.fromkeys(below[folder], Reason(Cause.UNCLEAR, named[0], question)) | found
    return found


def _is_named(name: str) -> bool:
    return not (is_serial(name) or is_generic(name) or kind_of(name) is Kind.TRAIN)


def _named_further_down(top: Path, folders: set[Path]) -> list[Path]:
    """Below dates or lots, the named folders, unless every one has the same: `lot 1/top`, `lot 2/top`."""
    names = {folder: tuple(filter(_is_named, folder.relative_to(top).parts)) for folder in folders}
    return sorted(folder for folder in folders if names[folder]) if len(set(names.values())) > 1 else []


def _is_damaged_twin(folders: Sequence[Path]) -> bool:
    """As `scratched gear` is beside `gear`."""
    return any(_extends(it, other) for it in folders if hints_at_defect(it.name) for other in folders)


def _extends(longer: Path, shorter: Path) -> bool:
    return set(words_of(shorter.name)) < set(words_of(longer.name))


def _are_strays(
    own: Sequence[Path], groups: Sequence[Sequence[Path]], size: Callable[[Path], object]
) -> bool:
    """Whether they are fewer than any folder's photos, and from another camera."""
    sizes = {size(photo) for group in groups for photo in group}
    return all(len(group) > len(own) for group in groups) and sizes.isdisjoint(map(size, own))
