"""Raw replies, stored under a key of their request. They are all that costs money to lose."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from mirage_ds.errors import MirageError
from mirage_ds.files import digest, when_free, write_atomic
from mirage_ds.providers.service import Request, Service
from mirage_ds.store.paths import replies_folder, reply_locks_folder
from mirage_ds.store.workspace import picture_name
from mirage_ds.text import some


@dataclass(frozen=True)
class Order:
    service: Service
    request: Request
    key: str
    """What its reply is stored under."""

    @classmethod
    def of(cls, service: Service, request: Request) -> "Order":
        # Of the pixels rather than their encoding, so that another PNG library buys nothing again.
        pictures = [picture_name(image) for image in request.images]
        parameters = dict(getattr(service, "filed_under", service.parameters)(request))
        return cls(
            service, request, digest(service.name, parameters, request.prompt, pictures, request.repeat)
        )

    @property
    def ceiling(self) -> float:
        """The most that it can cost, in USD."""
        ceiling_of = getattr(self.service, "ceiling_of", None)
        return ceiling_of(self.request) if ceiling_of else self.service.ceiling


class Replies:
    """Writes to `work`, and also finds what was stored in `earlier` work folders."""

    def __init__(self, work: Path, *earlier: Path) -> None:
        self.work, self.earlier = work, earlier
        self._folders = [replies_folder(folder) for folder in (work, *earlier)]

    def is_empty(self) -> bool:
        return not any(any(folder.glob("??/*")) for folder in self._folders)

    def find(self, key: str) -> Path | None:
        return next((file for folder in self._folders if (file := folder / key[:2] / key).exists()), None)

    def get(self, key: str) -> bytes | None:
        return self.read(file) if (file := self.find(key)) else None

    @staticmethod
    def read(file: Path) -> bytes:
        """A damaged reply is an error: it would pass for one without an image, and another be bought."""
        raw = when_free(file.read_bytes)
        if _looks_cut_off(raw) and not _as_sent(file, raw).exists():
            empty = (
                each for each in file.parents[1].glob(f"??/{'?' * len(file.name)}") if not each.stat().st_size
            )
            others = [each for each in empty if each != file and not _as_sent(each, b"").exists()]
            raise MirageError(
                f"The stored reply {file} is empty or cut off. Restore it from a backup, or delete it to "
                "have it bought again." + (f" These are empty too: {some(others)}." if others else "")
            )
        return raw

    def put(self, key: str, raw: bytes) -> None:
        file = self._folders[0] / key[:2] / key
        if _looks_cut_off(raw):
            write_atomic(_as_sent(file, raw), "", durable=True)
        write_atomic(file, raw, durable=True)

    def await_buyer(self, key: str) -> None:
        """Wait for another build that is buying this reply right now, if one is."""
        if (reply_locks_folder(self.work) / key).exists():
            with self.exclusive(key):
                return

    @contextmanager
    def exclusive(self, key: str) -> Iterator[None]:
        """Keep another build that shares this folder from buying the same reply at the same time."""
        lock = reply_locks_folder(self.work) / key
        lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            yield
        if self.find(key):
            with suppress(OSError):
                lock.unlink()


def _looks_cut_off(raw: bytes) -> bool:
    """Services store JSON or image files, and both show where they end. A power cut also leaves zeros."""
    if raw.startswith(b"{"):
        try:
            json.loads(raw)
        except (ValueError, RecursionError):
            return True
        return False
    if raw.startswith(b"RIFF"):
        return len(raw) < 8 + int.from_bytes(raw[4:8], "little")
    for start, end in ((b"\x89PNG", b"IEND"), (b"\xff\xd8", b"\xff\xd9")):
        if raw.startswith(start):
            return end not in raw[-1024:]
    return len(raw) < 4 or not any(raw[:64])


def _as_sent(file: Path, raw: bytes) -> Path:
    """Marks a reply that looked cut off when it arrived, as one from a user's own editor may."""
    return file.with_name(f"{file.name}.as-sent-{hashlib.sha256(raw).hexdigest()[:16]}")
