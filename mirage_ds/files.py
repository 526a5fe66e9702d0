"""Writing files so that a kill leaves the old content or the new, and naming them safely."""

import hashlib
import json
import os
import re
import time
import unicodedata
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

IN_USE_PAUSES = (0.001, 0.003, 0.01, 0.03, *[0.1] * 40)
_PLAIN = re.compile(r"\w[\w-]{0,47}")
_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def when_free[T](use: Callable[[], T]) -> T:
    """Read, rename or delete a file that another thread, or a virus scanner, may have open for a moment.

    Windows answers that with a `PermissionError`.
    """
    for pause in IN_USE_PAUSES:
        try:
            return use()
        except PermissionError:
            time.sleep(pause)
    return use()


def remove(path: Path) -> None:
    when_free(lambda: path.unlink(missing_ok=True))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling to write; it takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        when_free(lambda: partial.replace(path))
    finally:
        remove(partial)


def write_atomic(path: Path, content: bytes | str, *, durable: bool = False) -> None:
    """Replace `path` in one step. `durable` also survives a power cut, for what cannot be made again."""
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def write_if_changed(path: Path, text: str) -> None:
    """Durably. A rerun that changes nothing then touches no file."""
    if not path.exists() or path.read_bytes() != text.encode():
        write_atomic(path, text, durable=True)


def flush(path: Path) -> None:
    """Make a file that has been written survive a power cut."""
    with suppress(FileNotFoundError), path.open("rb+") as file:
        os.fsync(file.fileno())


def digest(*parts: object) -> str:
    """A hex SHA-256 of JSON-like values that is the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def safe_name(text: str) -> str:
    """One path component for any text. Plain names stay; others get a suffix that keeps them apart."""
    if _PLAIN.fullmatch(text) and not _DEVICES.fullmatch(text):
        return text
    stem = re.sub(r"\W+", "_", unicodedata.normalize("NFC", text)).strip("_")[:32]
    return f"{stem or 'x'}-{digest(text)[:6]}"


def id_prefix(name: str) -> str:
    """How the ids of a category's samples and photos begin."""
    return f"{safe_name(name)[:24]}-"


def shipped(folder: str) -> Path:
    """`builders` or `cards`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def is_example(sample_id: str) -> bool:
    """Whether it is the id of a real defect photo that was given as an example."""
    return sample_id.split("-")[-2:-1] == ["real"]
