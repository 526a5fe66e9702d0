"""Which photo a mask, a label file or a row of one belongs to."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from mirage_ds.iterating import grouped
from mirage_ds.sources.folders import without_extension
from mirage_ds.sources.names import Kind, is_generic, kind_of

Tokens = tuple[str, ...]
_LONGEST_AFFIX = 4


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


@lru_cache(4096)
def tokens(name: str) -> Tokens:
    """Its words and numbers."""
    return tuple(re.findall(r"[^\W\d_]+|\d+", fold(name)))


def shortened(whole: Tokens, longest: int = _LONGEST_AFFIX) -> Iterator[tuple[Tokens, Tokens]]:
    """What is left and what was cut, for each run that starts with a word: `7 gt copy` gives `7 copy`."""
    for length in range(1, min(longest + 1, len(whole))):
        for start in reversed(range(len(whole) - length + 1)):
            if not whole[start].isdigit():
                yield whole[:start] + whole[start + length :], whole[start : start + length]


class Index:
    """Photos by name. Names repeat from folder to folder, so the folders on the way decide among them."""

    def __init__(self, photos: Iterable[Path], vouched: Collection[Path]) -> None:
        """`vouched` holds the folders whose names say that their photos are good."""
        self._photos, self._vouched = list(photos), vouched
        self._counts = Counter(photo.parent for photo in self._photos)
        self._holding = {above for folder in self._counts for above in (folder, *folder.parents)}

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        return grouped((fold(photo.stem), photo) for photo in self._photos)

    @cached_property
    def _by_tokens(self) -> dict[Tokens, list[Path]]:
        """Also without a word such as `image`, in whose place a mask has its own."""
        names = ((tokens(photo.stem), photo) for photo in self._photos)
        return grouped(
            (rest, photo)
            for whole, photo in names
            for rest in (whole, *(rest for rest, (word,) in shortened(whole, 1) if is_generic(word)))
        )

    def count(self, folder: Path) -> int:
        return self._counts[folder]

    def knows(self, written: str) -> bool:
        return bool(self._spelled(written))

    def home(self, file: Path) -> Path:
        """The nearest folder around a file that has photos at any depth. A file speaks only of those."""
        return next((folder for folder in file.parents if folder in self._holding), file.parent)

    def below(self, file: Path) -> list[Path]:
        home = self.home(file).parts
        return [photo for photo in self._photos if photo.parts[: len(home)] == home]

    def beside(self, file: Path, stem: str) -> list[Path]:
        """The photos of that stem which a file may belong to by its place. Several if that cannot be told."""
        return _exact(self._nearest(file, self._by_stem.get(fold(stem), ())), file.stem, stem)

    def named(self, file: Path, written: str) -> list[Path]:
        """The photos that a label file may mean by a name or a path, perhaps one of another machine."""
        if not (photos := self._spelled(written)):
            return []
        path = PurePosixPath(written.replace("\\", "/"))
        if path.parent.name:
            for start in (file.parent, self.home(file)):
                folder = Path(os.path.normpath(start / path.parent))
                if (here := [it for it in photos if it.parent == folder]) or folder in self._counts:
                    return _exact(here, path.name, without_extension(path.name))
        return _exact(self._nearest(file, photos, path.parts[:-1]), path.name, without_extension(path.name))

    def of_mask(self, mask: Path) -> list[Path]:
        """A mask has its photo's name, perhaps with a few words more, or lies in a folder of that name."""
        stem = without_extension(mask.stem)
        if self._is_one_photos_folder(mask.parent) and (found := self.beside(mask.parent, mask.parent.name)):
            return found
        if found := self.beside(mask, stem):
            return found
        whole = tokens(stem)
        rests = (whole, *(rest for rest, _ in shortened(whole)))
        return next(filter(None, (self._nearest(mask, self._by_tokens.get(it, ())) for it in rests)), [])

    def _is_one_photos_folder(self, folder: Path) -> bool:
        """Whether a folder among masks may be named after a photo, and not after the photos' folder."""
        return not {folder, folder.parent} & self._holding and folder.name not in self.folder_names

    @cached_property
    def folder_names(self) -> set[str]:
        return {folder.name for folder in self._counts}

    def _spelled(self, written: str) -> Sequence[Path]:
        name = written.replace("\\", "/").rpartition("/")[2].strip()
        for spelling in (name, unquote(name)):
            if found := self._by_stem.get(fold(without_extension(spelling))):
                return found
        return ()

    def _nearest(
        self, file: Path, photos: Sequence[Path], written: Sequence[str] | None = None
    ) -> list[Path]:
        if not photos:
            return []
        home = self.home(file).parts
        way = file.parts[len(home) : -1]
        context = {tokens(name) for name in (*way, *(written or ()))}
        # The first folder on the way is that of the labels, whatever its name. The rest say whose they are.
        telling = [*way[1:], *(written or ())[-1:]]
        if written is not None:  # instances_val.json is about val/.
            whole = tokens(file.stem)
            context |= {whole[start:end] for end in range(len(whole) + 1) for start in range(end)}
            telling += [file.stem] * (kind_of(file.stem) is Kind.HELD_OUT and not telling)
        telling = [name for name in telling if not is_generic(name) and kind_of(name) is not Kind.LABELS]
        ranked = []
        for photo in photos:
            if photo.parts[: len(home)] != home:
                continue
            own = photo.parts[len(home) : -1]
            shared = sum(tokens(name) in context for name in own)
            foreign = [name for name in own if tokens(name) not in context and not is_generic(name)]
            kinds = set(map(kind_of, foreign))
            if foreign and not shared and (telling or (way and Kind.TRAIN in kinds and Kind.GOOD in kinds)):
                continue
            if foreign and telling and tokens(telling[-1]) not in map(tokens, own) and foreign[-1] == own[-1]:
                continue
            vouched = photo.parent in self._vouched
            ranked.append(((not own, shared, not vouched, Kind.TRAIN not in kinds), photo))
        best = max((rank for rank, _ in ranked), default=None)
        return [photo for rank, photo in ranked if rank == best]


def _exact(photos: list[Path], name: str, stem: str) -> list[Path]:
    """Among files that differ only by extension or case, those spelled the same."""
    return [it for it in photos if it.name == name] or [it for it in photos if it.stem == stem] or photos
