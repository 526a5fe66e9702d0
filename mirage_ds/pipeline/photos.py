"""Reading a category's photos and regions into the workspace, before anything is planned or bought."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

from mirage_ds.defects.catalogue import RegionFile
from mirage_ds.errors import MirageError, unknown
from mirage_ds.files import digest, id_prefix
from mirage_ds.pipeline.category import CategoryBuild
from mirage_ds.pipeline.placing import check_region
from mirage_ds.runtime import threads_for
from mirage_ds.sources.decode import opened
from mirage_ds.sources.discover import PhotoFile, Source
from mirage_ds.sources.images import bit_depth, read_image, read_mask, shared_depth
from mirage_ds.store.sheets import Tile, draw_sheet, spread, tile
from mirage_ds.store.state import CategoryState, Photo
from mirage_ds.store.workspace import DryWorkspace, Region, Workspace, picture_name
from mirage_ds.text import printable, some
from mirage_ds.types import Mask, Pixels

STUDIED = 32
SHOWN = 300
T = TypeVar("T")


def select(categories: Mapping[str, T], names: Sequence[str], kind: str = "category") -> dict[str, T]:
    """The categories that --category names, or all."""
    names = [name if name in categories else unicodedata.normalize("NFC", name) for name in names]
    for name in names:
        if name not in categories:
            raise unknown(kind, name, categories)
    return {name: value for name, value in categories.items() if not names or name in names}


def as_photo(category: str, file: str, pixels: Pixels, picture: str) -> Photo:
    """Its id comes from its pixels, so it survives a move or a new name, and a duplicate shares it."""
    name = f"{id_prefix(category)}good-{digest(category, picture)[:12]}"
    return Photo(id=name, file=file, picture=picture, shape=(pixels.shape[0], pixels.shape[1]))


def take_in(
    state: CategoryState, files: Sequence[PhotoFile], workspace: Workspace, tick: Callable[[], None]
) -> dict[str, Path]:
    """Make `files` the category's photos, and return their paths by id."""
    known = {photo.id: photo for photo in state.photos}
    stamps = {file.file: (stat.st_size, stat.st_mtime_ns) for file in files if (stat := file.path.stat())}
    unchanged = {
        name: known[id_] for name, (*stamp, id_) in state.stamps.items() if (*stamp,) == stamps.get(name)
    }
    fresh = [file for file in files if file.file not in unchanged]
    _settle_depth(state, [file.path for file in fresh])

    sheet = workspace.sheet(state.name, "photos")
    redraws = not isinstance(workspace, DryWorkspace) and (
        fresh or len(files) != len(state.stamps) or not sheet.exists()
    )
    tiles: dict[str, Tile | None] = dict.fromkeys(file.file for file in spread(files, SHOWN) if redraws)

    def read(file: PhotoFile) -> Photo:
        photo, pixels = unchanged.get(file.file), None
        if photo is None:
            pixels = read_image(file.path, bits=state.bits)
            picture = workspace.put(pixels)
            if isinstance(workspace, DryWorkspace):  # All the photos would fill the memory.
                workspace.unstored[picture] = partial(read_image, file.path, bits=state.bits)
            photo = as_photo(state.name, file.file, pixels, picture)
        if file.file in tiles:
            pixels = read_image(file.path, bits=state.bits) if pixels is None else pixels
            tiles[file.file] = tile(pixels, file.file, 128)
        tick()
        return photo.model_copy(update={"file": file.file})

    with opened(max(files, key=lambda file: stamps[file.file][0]).path) as largest:
        threads = threads_for(largest.width * largest.height)
    with ThreadPoolExecutor(threads) as pool:
        try:
            photos = list(pool.map(read, files))
        finally:
            pool.shutdown(cancel_futures=True)
    if tiles:
        title = f"{state.name}: {len(tiles)} of the {len(files)} files taken as good photos"
        draw_sheet(sheet, title, list(filter(None, tiles.values())))
    state.stamps = {photo.file: (*stamps[photo.file], photo.id) for photo in photos}
    distinct = {photo.id: photo for photo in reversed(photos)}
    state.photos = [distinct[name] for name in sorted(distinct)]
    state.folder = printable(str(files[0].path.parent))
    state.origin = state.origin or state.photos[0].picture
    # Photos that were studied stay, so that adding more leaves the painter's idea of the product alone.
    state.studied = [name for name in dict.fromkeys([*state.studied, *sorted(distinct)]) if name in distinct]
    del state.studied[STUDIED:]
    return {photo.id: file.path for photo, file in zip(photos, files, strict=True)}


def former_name(files: Sequence[PhotoFile], candidates: Iterable[CategoryState]) -> str | None:
    """The category whose photos these are. A new name would buy them all again.

    Where its folder still has them, these must be a copy: sharing a few photos is not enough.
    """
    for state in candidates:
        sizes = {size for size, _, _ in state.stamps.values()}
        few = list(files[:: max(1, len(files) // 5)])
        moved = not any(Path(state.folder, Path(file).name).exists() for file in state.stamps)
        few += [file for file in files if file.path.stat().st_size in sizes][:5] if moved else []
        pictures = {photo.picture for photo in state.photos}
        bits = max(state.bits or 0, shared_depth(file.path for file in few) or 0) or None
        known = (picture_name(read_image(file.path, bits=bits)) in pictures for file in few)
        if state.folder and (any(known) if moved else all(known)):
            return state.name
    return None


def _settle_depth(state: CategoryState, paths: Sequence[Path]) -> None:
    """A category keeps its first 16-bit mapping: another would change every photo, and void every reply."""
    bits = shared_depth(paths)
    if bits and state.bits and bits > state.bits:
        brightest = next(path for path in paths if (bit_depth(path) or 0) > state.bits)
        raise MirageError(
            f"{brightest} uses {bits} bits, but {state.name!r} was built from {state.bits}-bit photos and it "
            "would be clipped. Remove it, or build into a new --out."
        )
    state.bits = state.bits or bits


def refuse_doubted(states: Iterable[CategoryState], source: Source) -> None:
    """Stop where the dataset holds photos that the source shows not to be good, or leaves in doubt."""
    lines = []
    for state in states:
        by_cause = defaultdict(list)
        for photo in () if state.removed or state.imported else state.photos:
            if cause := source.why(photo.file):
                by_cause[cause.partition(" (")[0]].append(photo.file)
        lines += [f"{state.name}: {some(files, 10)}: {cause}." for cause, files in by_cause.items()]
    if lines:
        remedy = (
            "The dataset is unchanged. To drop them and their samples, build with --discard, or use "
            "`mirage-ds remove` for a whole category. If they are good, put them in a folder named good."
        )
        raise MirageError("\n".join(["These photos would no longer be taken as good.", *lines, remedy]))


def take_roi(category: CategoryBuild) -> None:
    """--roi stays where it is in the frame."""
    state, path = category.state, category.design.roi
    if path is None:
        state.roi = None
    elif path.exists() or not (state.roi and category.workspace.has(state.roi)):
        roi = _read_region(path, f"--roi {path}")
        for photo in state.photos:
            if photo.shape != roi.shape:
                raise MirageError(
                    f"--roi {path} is {roi.shape[1]} x {roi.shape[0]} px, but {photo.file} is "
                    f"{photo.shape[1]} x {photo.shape[0]}. Give each category its own, with --category."
                )
        state.roi = category.workspace.put(roi)


def take_regions(category: CategoryBuild, files: Mapping[str, RegionFile] | None) -> None:
    """The defects' own regions: the catalogue's `files`, unless it is gone, and then the review page's."""
    state, put, regions = category.state, category.workspace.put, {}
    for defect, file in (files or {}).items():
        earlier = state.regions.get(defect)
        if earlier and not file.mask.exists():
            regions[defect] = earlier
            continue
        mask = _read_region(file.mask, f"The region {file.mask}")
        # A photo that is added later must not take the place of the one that the region was drawn on.
        if earlier and earlier.mask == put(mask) and not file.photo:
            regions[defect] = earlier
            continue
        photo = _drawn_on(file, state)
        if photo.shape != mask.shape:
            raise MirageError(
                f"The region {file.mask} is {mask.shape[1]} x {mask.shape[0]} px, but {photo.file} is "
                f"{photo.shape[1]} x {photo.shape[0]}. Draw it at full size, and name its photo as roi_photo."
            )
        regions[defect] = Region(photo=photo.picture, mask=put(mask))
        if not file.photo:
            check_region(category, mask, photo, str(file.mask))
    state.regions = (state.regions if files is None else regions) | category.workspace.regions(state.name)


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
