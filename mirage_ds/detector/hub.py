"""A model folder on the Hub: pushing it in one commit, and fetching one category's file."""

from pathlib import Path

import numpy as np
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, hf_hub_download

from mirage_ds.dataset.history import OURS, History
from mirage_ds.dataset.manifest import CARD
from mirage_ds.dataset.push import check_may_write, create_repository, writer_repo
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
    api = HfApi()
    with updating(folder) as listing, hub_errors(f"Cannot push to {repo}"):
        index = Index(categories={name: _verified(listing, name) for name in listing.index.categories})
        if not (index.categories or listing.index.removed):
            raise MirageError(f"{folder} has no finished category. Run `mirage-ds train` again.")
        files = [file for report in index.categories.values() for file in report.files]
        repo = writer_repo(api, repo)
        create_repository(api, repo, private=not public, repo_type="model")
        check_may_write(api, repo, "model")
        commit, private = _look(api, repo, public)
        there = api.list_repo_files(repo, revision=commit)
        published = _published(repo, commit, there, replace)
        if not replace:
            _check_kept(repo, published, index, listing.index.removed)
        stale = {file for report in published.values() for file in report.files if file in there} - set(files)
        history, opening = History(api, repo, "model", commit), public and private
        card = history.card_with_own_text(render_card(index, repo), replace=replace)
        erase = opening and history.must_be_erased(files, _category_of, replace=replace)
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(file, folder / file) for file in files),
            CommitOperationAdd(INDEX, index.model_dump_json(indent=2).encode()),
            CommitOperationAdd(CARD, card.encode()),
            *map(CommitOperationDelete, sorted(stale)),
        ]
        api.create_commit(repo, operations, commit_message=f"{OURS}a defect detector", parent_commit=commit)
        if opening:
            history.make_public(erase=erase)
    return f"{api.endpoint}/{repo}"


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


def _look(api: HfApi, repo: str, public: bool) -> tuple[str | None, bool]:
    """The repository's last commit, and whether it is private."""
    info = api.model_info(repo)
    if not info.private and not public:
        raise MirageError(
            f"{repo} is public, and a model holds features of your photos. "
            "Add --public, or choose another --repo."
        )
    return info.sha, bool(info.private)


def _published(repo: str, commit: str | None, there: list[str], replace: bool) -> dict[str, Report]:
    if INDEX in there:
        return parse(Index, fetch(repo, INDEX, commit).read_bytes(), repo).categories
    if not replace and (foreign := sorted(set(there) - {".gitattributes", CARD})):
        raise MirageError(
            f"{repo} holds a model that mirage-ds did not make ({foreign[0]}). "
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
