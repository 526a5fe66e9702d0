"""Reading a category's photos into the workspace, before anything is planned or bought."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from mirage_ds.console import console
from mirage_ds.errors import MirageError, unknown
from mirage_ds.files import digest, id_prefix
from mirage_ds.iterating import grouped, in_parallel
from mirage_ds.runtime import threads_for
from mirage_ds.sheets import Tile, draw_sheet, spread, tile
from mirage_ds.sources.decode import opened
from mirage_ds.sources.discover import PhotoFile, Source
from mirage_ds.sources.images import bit_depth, read_image, shared_depth
from mirage_ds.store.state import CategoryState, Photo
from mirage_ds.store.workspace import DryWorkspace, Workspace, picture_name
from mirage_ds.text import printable, some
from mirage_ds.types import Pixels

STUDIED = 32
SHOWN = 300


def select[T](categories: Mapping[str, T], names: Sequence[str], kind: str = "category") -> dict[str, T]:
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
) -> tuple[CategoryState, dict[str, Path]]:
    """The state with `files` as its photos, and their paths by id."""
    known = {photo.id: photo for photo in state.photos}
    stamps = {file.file: (stat.st_size, stat.st_mtime_ns) for file in files if (stat := file.path.stat())}
    unchanged = {
        name: known[id_] for name, (*stamp, id_) in state.stamps.items() if (*stamp,) == stamps.get(name)
    }
    fresh = [file for file in files if file.file not in unchanged]
    state = state.but(bits=_depth(state, [file.path for file in fresh]))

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
        return photo.but(file=file.file)

    with opened(max(files, key=lambda file: stamps[file.file][0]).path) as largest:
        photos = list(in_parallel(read, files, threads_for(largest.width * largest.height)))
    if tiles:
        title = f"{state.name}: {len(tiles)} of the {len(files)} files taken as good photos"
        draw_sheet(sheet, title, list(filter(None, tiles.values())))
    distinct = dict(sorted({photo.id: photo for photo in reversed(photos)}.items()))
    # Photos that were studied stay, so that adding more leaves the painter's idea of the product alone.
    studied = [name for name in dict.fromkeys([*state.studied, *distinct]) if name in distinct]
    taken = state.but(
        photos=list(distinct.values()),
        stamps={photo.file: (*stamps[photo.file], photo.id) for photo in photos},
        folder=printable(str(files[0].path.parent)),
        origin=state.origin or distinct[min(distinct)].picture,
        studied=studied[:STUDIED],
    )
    return taken, {photo.id: file.path for photo, file in zip(photos, files, strict=True)}


def named_as_before(source: Source, states: Mapping[str, CategoryState]) -> dict[str, list[PhotoFile]]:
    """The photos by category. A renamed folder keeps its category's name, or all would be bought again."""
    absent, files = {name: state for name, state in states.items() if name not in source.categories}, {}
    for name, photos in source.categories.items():
        if name not in states and (former := _former_name(photos, absent.values())):
            console.print(f"{name!r} holds the photos of the category {former!r}, which keeps its name.")
            name = absent.pop(former).name
        files[name] = photos
    return files


def _former_name(files: Sequence[PhotoFile], candidates: Iterable[CategoryState]) -> str | None:
    """Where the category's folder still has its photos, these must be a copy, and not share just a few."""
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


def _depth(state: CategoryState, paths: Sequence[Path]) -> int | None:
    """A category keeps its first 16-bit mapping: another would change every photo, and void every reply."""
    bits = shared_depth(paths)
    if bits and state.bits and bits > state.bits:
        brightest = next(path for path in paths if (bit_depth(path) or 0) > state.bits)
        raise MirageError(
            f"{brightest} uses {bits} bits, but {state.name!r} was built from {state.bits}-bit photos and it "
            "would be clipped. Remove it, or build into a new --out."
        )
    return state.bits or bits


def doubted(states: Iterable[CategoryState], source: Source) -> str:
    """The refusal, if the dataset holds photos that the source shows not to be good, or leaves in doubt."""
    by_cause = grouped(
        ((state.name, cause.partition(" (")[0]), photo.file)
        for state in states
        for photo in state.photos
        if not (state.removed or state.imported) and (cause := source.why(photo.file))
    )
    lines = "".join(f"{name}: {some(files, 10)}: {cause}.\n" for (name, cause), files in by_cause.items())
    return lines and (
        f"These photos would no longer be taken as good.\n{lines}The dataset is unchanged. To drop them and "
        "their samples, build with --discard, or use `mirage-ds remove` for a whole category. If they are "
        "good, put them in a folder named good."
    )
