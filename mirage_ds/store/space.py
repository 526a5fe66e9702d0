"""Whether the disks can take what a build is about to make."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.files import write_atomic

REPLY_BYTES = 2 << 20
"""A hosted model's picture of one megapixel, as base64."""
ANNOUNCED_FROM = 1e9


def in_units(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def check_space(needs: Mapping[Path, float]) -> None:
    """`needs` has the bytes that will be written below each folder. Folders on one disk add up."""
    disks: dict[int, Path] = {}
    totals: Counter[int] = Counter()
    for folder, size in needs.items():
        existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        disk = existing.stat().st_dev
        disks.setdefault(disk, existing)
        totals[disk] += round(size)
    for disk, folder in disks.items():
        if (free := shutil.disk_usage(folder).free) < totals[disk]:
            raise MirageError(
                f"This build needs about {in_units(totals[disk])} of space, and the disk of {folder} has "
                f"{in_units(free)}. Make room (`mirage-ds clean` may help), or lower --count."
            )


def check_writable(folder: Path) -> None:
    """Store as much as one reply. A quota or a read-only share does not show in the free space."""
    probe = folder / ".probe"
    try:
        write_atomic(probe, os.urandom(REPLY_BYTES), durable=True)
        probe.unlink(missing_ok=True)
    except OSError as error:
        raise MirageError(
            f"Nothing was bought, since no reply could be stored in {folder}: {error.strerror}. "
            "Make room there, or name another folder with --work."
        ) from None
