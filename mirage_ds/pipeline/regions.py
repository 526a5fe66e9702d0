"""Reading where the user lets defects lie."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from mirage_ds.defects.catalogue import RegionFile
from mirage_ds.errors import MirageError
from mirage_ds.sources.images import read_mask
from mirage_ds.store.sites import is_beside, product_in
from mirage_ds.store.state import CategoryState, Photo
from mirage_ds.store.workspace import Region, Workspace
from mirage_ds.text import some
from mirage_ds.types import Mask


def with_regions(
    state: CategoryState, files: Mapping[str, RegionFile] | None, workspace: Workspace
) -> CategoryState:
    """With --roi, the catalogue's `files` unless it is gone, and then the review page's regions."""
    regions = {name: _region(state, name, file, workspace) for name, file in (files or {}).items()}
    regions = (state.regions if files is None else regions) | workspace.regions(state.name)
    return state.but(roi=_roi(state, workspace), regions=regions)


def _roi(state: CategoryState, workspace: Workspace) -> str | None:
    """It stays where it is in the frame."""
    if not (path := state.design.roi) or (not path.exists() and state.roi and workspace.has(state.roi)):
        return state.roi
    roi = _read_region(path, f"--roi {path}")
    for photo in state.photos:
        _check_size(roi, f"--roi {path}", photo, "Give each category its own, with --category.")
    return workspace.put(roi)


def _region(state: CategoryState, defect: str, file: RegionFile, workspace: Workspace) -> Region:
    earlier, name = state.regions.get(defect), f"The region {file.mask}"
    if earlier and not file.mask.exists():
        return earlier
    mask = _read_region(file.mask, name)
    # A photo that is added later must not take the place of the one that the region was drawn on.
    if earlier and earlier.mask == workspace.put(mask) and not file.photo:
        return earlier
    photo = _drawn_on(file, state)
    _check_size(mask, name, photo, "Draw it at full size, and name its photo as roi_photo.")
    if not file.photo and is_beside(mask, product_in(workspace, state.studied_pictures, photo.picture)):
        raise MirageError(
            f"{name} lies beside the product in {photo.file}. Name the photo that it was drawn on, as "
            'roi_photo = "NAME" in the catalogue.'
        )
    return Region(photo=photo.picture, mask=workspace.put(mask))


def _check_size(mask: Mask, name: str, photo: Photo, remedy: str) -> None:
    if photo.shape != mask.shape:
        own, other = (f"{shape[1]} x {shape[0]}" for shape in (mask.shape, photo.shape))
        raise MirageError(f"{name} is {own} px, but {photo.file} is {other}. {remedy}")


def _read_region(path: Path, name: str) -> Mask:
    if not (region := read_mask(path)).any():
        raise MirageError(f"{name} is empty. Paint white where defects may lie.")
    return region


def _drawn_on(file: RegionFile, state: CategoryState) -> Photo:
    """The photo that the catalogue names, else the one that the mask is named after, else the first."""
    by_id = {photo.id: photo for photo in state.photos}
    photos = {name: by_id[photo] for name, (*_, photo) in sorted(state.stamps.items())}
    if file.photo:
        tail = PurePosixPath(file.photo).parts
        found = [name for name in photos if all(map(str.__eq__, name.split("/")[::-1], tail[::-1]))]
        if len(found) != 1:
            problem = f"fits several good photos: {some(found)}" if found else "is none of the good photos"
            raise MirageError(
                f"roi_photo {file.photo!r} {problem}. Give its path as in {next(iter(photos))}."
            )
        return photos[found[0]]
    named = (
        name for name in photos if re.fullmatch(rf"{re.escape(Path(name).stem)}([ _.-].+)?", file.mask.stem)
    )
    return photos[max(named, key=lambda name: len(Path(name).stem), default=next(iter(photos)))]
