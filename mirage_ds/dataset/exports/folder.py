"""An export's folder. Only files that an earlier export listed as its own are ever replaced or deleted."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from mirage_ds.errors import MirageError
from mirage_ds.files import write_atomic
from mirage_ds.types import Record

LISTING = "mirage-export.json"
_STAGE = ".mirage-export.partial"


class _Listing(Record):
    files: list[str]


def earlier_files(out: Path) -> set[str]:
    """What the last export wrote to `out`. A folder with other content and no export is an error."""
    with suppress(FileNotFoundError, NotADirectoryError, ValidationError):
        return set(_Listing.model_validate_json((out / LISTING).read_bytes()).files)
    if out.is_file() or (out.is_dir() and any(entry.name != _STAGE for entry in out.iterdir())):
        raise MirageError(f"--out {out} is not empty and is not an earlier export. Choose a new folder.")
    return set()


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield an empty folder whose files take the place of the earlier export if the block ends well."""
    earlier, stage = earlier_files(out), out / _STAGE
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    try:
        yield stage
        new = _files(stage)
        # The listing is matched against what is there, so that no name in it can lead outside.
        present = _files(out)
        if clash := sorted((new & present) - earlier):
            raise MirageError(f"{out / clash[0]} is not from an export. Move it, or choose another --out.")
        # Both sets are listed during the swap, so that the next export can clear up after a kill.
        _list(out, earlier | new)
        for name in present & earlier:
            (out / name).unlink()
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (out / parent).rmdir()
        for name in new:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(out / name)
        _list(out, new)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _files(folder: Path) -> set[str]:
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}


def _list(out: Path, files: set[str]) -> None:
    write_atomic(out / LISTING, _Listing(files=sorted(files)).model_dump_json(indent=1))
