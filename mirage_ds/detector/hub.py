"""A model folder on the Hub: pushing it in one commit, and fetching one category's file."""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from mirage_ds.dataset.manifest import CARD
from mirage_ds.dataset.repository import Repository
from mirage_ds.dataset.stored import hub_errors
from mirage_ds.detector.card import render_card
from mirage_ds.detector.detector import Detector
from mirage_ds.detector.folder import INDEX, Listing, updating
from mirage_ds.detector.model_file import damaged
from mirage_ds.detector.product import marks
from mirage_ds.detector.report import Index, Report, parse
from mirage_ds.errors import MirageError


def fetch(repo: str, file: str, commit: str | None = None) -> Path:
    """The cache keeps the file in a folder that is named after its commit."""
    with hub_errors(f"{repo} is not a folder here, and the Hub gives no mirage-ds model of that name", file):
        return Path(hf_hub_download(repo, file, revision=commit))


def push(folder: Path, repo: str | None, *, public: bool = False, replace: bool = False) -> str:
    """Publish the index, a card and the files that the index lists, and return the model's URL."""
    if not repo:
        raise MirageError("Name the model's repository with --repo, such as my-org/my-detector.")
    with updating(folder) as listing, hub_errors(f"Cannot push to {repo}"):
        index = Index(categories={name: _verified(listing, name) for name in listing.index.categories})
        if not (index.categories or listing.index.removed):
            raise MirageError(f"{folder} has no finished category. Run `mirage-ds train` again.")
        remote = Repository(repo, "model", public)
        if not remote.exists:
            remote.create(private=not public)
        published = _published(remote, replace)
        if not replace:
            _check_kept(remote.name, published, index, listing.index.removed)
        files = {file: folder / file for report in index.categories.values() for file in report.files}
        return remote.publish(
            {**files, INDEX: index.model_dump_json(indent=2).encode()},
            render_card(index, remote.name),
            "a defect detector",
            is_ours=lambda file: any(file in report.files for report in published.values()),
            category_of=_category_of,
            replace=replace,
        )


def _category_of(file: str) -> str:
    return file.removesuffix(".onnx") if file.endswith(".onnx") else ""


def _verified(listing: Listing, category: str) -> Report:
    """A file of format 1 has no digest, so it must at least give a score."""
    files = listing.files(category)
    name = files.report.file
    if not files.report.sha256:
        found = Detector(files.contents[name], name).predict(np.zeros((64, 64), np.uint8))
        if not np.isfinite(found.score):
            raise damaged(name, "its scores are not numbers")
    return files.report.public


def _published(remote: Repository, replace: bool) -> dict[str, Report]:
    if INDEX in remote.files:
        return parse(Index, remote.read(INDEX), remote.name).categories
    if not replace and (foreign := sorted(remote.files.keys() - {".gitattributes", CARD})):
        raise MirageError(
            f"{remote.name} holds a model that mirage-ds did not make ({foreign[0]}). "
            "Choose another --repo, or add --replace to overwrite its card."
        )
    return {}


def _check_kept(
    repo: str, published: dict[str, Report], index: Index, removed: dict[str, tuple[str, ...]]
) -> None:
    """A published model gives way only to one of the same product, or to its removal."""
    known = removed | {name: marks(report) for name, report in index.categories.items()}
    for name, report in published.items():
        if not set(marks(report)).isdisjoint(known.get(name, ())):
            continue
        if name in index.categories:
            raise MirageError(
                f"The {name} in {repo} was trained on other photos, and may be another product. "
                "Choose another --repo, or add --replace."
            )
        raise MirageError(
            f"This push would drop {name} from {repo}. "
            "Train that too, choose another --repo, or add --replace."
        )
