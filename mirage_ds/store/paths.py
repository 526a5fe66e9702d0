"""The parts of a work folder that other packages fill."""

import re
from pathlib import Path


def work_of(dataset: Path) -> Path:
    return dataset / "work"


def own_files(folder: Path, suffix: str) -> list[Path]:
    """Without what other programs leave there, such as `._cap.json` or `cap (conflicted copy).json`."""
    return sorted(file for file in folder.glob(f"*{suffix}") if re.fullmatch(r"\w[\w-]*", file.stem))


def has_reviews(dataset: Path) -> bool:
    return (work_of(dataset) / "reviews").is_dir()


def ledger_file(dataset: Path) -> Path:
    return work_of(dataset) / "ledger.jsonl"


def sheets_folder(dataset: Path) -> Path:
    return work_of(dataset) / "sheets"


def queues_folder(dataset: Path) -> Path:
    return work_of(dataset) / "queue"


def replies_folder(work: Path) -> Path:
    """`work` is the dataset's own work folder, or the one that --work names. So for the next two."""
    return work / "replies"


def reply_locks_folder(work: Path) -> Path:
    return work / "locks"


def batches_folder(work: Path) -> Path:
    return work / "batches"
