"""Publishing a dataset to the Hub, in one commit."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import httpx2
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, DatasetCard, HfApi, RepoFile
from huggingface_hub.errors import HfHubHTTPError, LocalTokenNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id
from huggingface_hub.utils.sha import git_hash

from mirage_ds.console import console
from mirage_ds.dataset.card import render_card
from mirage_ds.dataset.history import OURS, History
from mirage_ds.dataset.manifest import CARD, MANIFEST, Manifest, is_ours, parse_manifest, read_manifest
from mirage_ds.dataset.stored import Stored, download, hub_errors
from mirage_ds.dataset.verify import damaged_files, sha256_of
from mirage_ds.errors import MirageError

_WRITE_TOKEN = "Make a token that can write at https://huggingface.co/settings/tokens."
_REFUSED = (401, 403)
_NOT_DATA = ("", ".md", ".txt", ".pdf", ".cff")


@dataclass(frozen=True)
class _Remote:
    """An existing repository at one commit."""

    repo: str
    commit: str | None
    private: bool
    files: dict[str, RepoFile]


def check_push(
    repo: str,
    *,
    public: bool,
    replace: bool = False,
    lineages: Mapping[str, str] | None = None,
    removed: Collection[str] = (),
) -> None:
    """Raise now what `push` would raise after a long build, as far as that can be known.

    `lineages` has every category that the folder will hold, with its `Making.lineage`. It is given once the
    build is about to start, and a missing repository is then created: nothing else shows that the token can.
    `removed` has the categories that the user has taken out.
    """
    api = HfApi()
    with hub_errors(f"Cannot push to {repo}"):
        repo, remote = _inspect(api, repo, public)
        if remote is None and lineages is not None:
            create_repository(api, repo, private=True)
            console.print(f"Created {repo} on the Hub, private and empty until the build ends.")
            repo, remote = _inspect(api, repo, public)
        if remote and not replace and (published := _published(remote)) and lineages is not None:
            _check_kept(remote.repo, published, lineages, removed)


def push(
    folder: Path, repo: str, *, public: bool = False, replace: bool = False, removed: Collection[str] = ()
) -> str:
    """Publish the manifest, a card and the files that the manifest lists, and return the dataset's URL."""
    local = Stored(read_manifest(folder), str(folder))
    manifest = local.manifest
    if not manifest.samples:
        raise MirageError(f"{folder} has no defect samples to publish. Build some first.")
    files = {name: local.fetch(name) for name in manifest.files}
    if damaged := [
        file for each in manifest.categories.values() for file in damaged_files(Path(folder), each)
    ]:
        raise MirageError(f"{folder / damaged[0]} is damaged. Run the build again to write it.")
    api = HfApi()
    with hub_errors(f"Cannot push to {repo}"):
        repo, remote = _inspect(api, repo, public)
        if remote is None:
            create_repository(api, repo, private=not public)
            # `private` is ignored if someone made the repository meanwhile, so look at what is there.
            remote = _look(api, repo, public)
        if not replace and (published := _published(remote)):
            lineages = {
                name: category.making.lineage
                for name, category in manifest.categories.items()
                # Emptying a published category drops it too.
                if category.samples
                or not (name in published.categories and published.categories[name].samples)
            }
            _check_kept(repo, published, lineages, removed)
        history, opening = History(api, repo, "dataset", remote.commit), public and remote.private
        card = history.card_with_own_text(render_card(manifest, repo), replace=replace)
        erase = opening and history.must_be_erased(files, _category_of, replace=replace)
        if operations := _changes(manifest, card, files, remote):
            _commit(api, remote, operations, f"{OURS}{manifest.samples} defect samples")
        if opening:
            history.make_public(erase=erase)
    return f"{api.endpoint}/datasets/{repo}"


def _category_of(file: str) -> str:
    return file.split("/")[1] if is_ours(file) and file.endswith(".parquet") else ""


def writer_repo(api: HfApi, repo: str) -> str:
    """Check the name and the token, and give the whole name: one without an owner is the token's user's."""
    validate_repo_id(repo)
    try:
        account = api.whoami(cache=True)
    except LocalTokenNotFoundError:
        raise MirageError(
            f"Pushing to {repo} needs a Hugging Face token. Run `hf auth login`, or set HF_TOKEN."
        ) from None
    return repo if "/" in repo else f"{account['name']}/{repo}"


def _inspect(api: HfApi, repo: str, public: bool) -> tuple[str, _Remote | None]:
    """Check the name, the token and the visibility."""
    repo = writer_repo(api, repo)
    try:
        remote = _look(api, repo, public)
    except RepositoryNotFoundError:
        return repo, None
    check_may_write(api, repo)
    return repo, remote


def check_may_write(api: HfApi, repo: str, repo_type: str = "dataset") -> None:
    """For a repository that exists."""
    try:
        api.auth_check(repo, repo_type=repo_type, write=True)
    except HfHubHTTPError as error:
        # Any other answer says nothing about the token, and the commit itself will tell.
        if error.response.status_code in _REFUSED:
            raise MirageError(
                f"Cannot push to {repo}: the token may not write to it. {_WRITE_TOKEN}"
            ) from error


def create_repository(api: HfApi, repo: str, *, private: bool, repo_type: str = "dataset") -> None:
    try:
        api.create_repo(repo, repo_type=repo_type, private=private, exist_ok=True)
    except HfHubHTTPError as error:
        if error.response.status_code not in _REFUSED:
            raise
        user, (owner, name) = api.whoami(cache=True)["name"], repo.split("/")
        own = f" Or use --repo {user}/{name}." if owner.lower() != user.lower() else ""
        raise MirageError(
            f"Cannot push to {repo}: the token may not create repositories under {owner}. {_WRITE_TOKEN}{own}"
        ) from error


def _look(api: HfApi, repo: str, public: bool) -> _Remote:
    info = api.dataset_info(repo)
    if not info.private and not public:
        raise MirageError(
            f"{repo} is public, so anyone could see these photos. Add --public, or choose another --repo."
        )
    tree = api.list_repo_tree(repo, repo_type="dataset", revision=info.sha, recursive=True)
    files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
    return _Remote(repo, info.sha, bool(info.private), files)


def _published(remote: _Remote) -> Manifest | None:
    """The build in the repository, or None if it holds no dataset. Someone else's dataset is an error."""
    if MANIFEST in remote.files:
        try:
            return parse_manifest(download(remote.repo, MANIFEST, remote.commit).read_bytes(), remote.repo)
        except MirageError as error:
            raise MirageError(f"{error} Or overwrite it with --replace.") from error
    foreign = [name for name in remote.files if PurePosixPath(name).suffix.lower() not in _NOT_DATA]
    # A repository made on the Hub's site starts with a card that holds only a licence.
    if CARD in remote.files and DatasetCard.load(download(remote.repo, CARD, remote.commit)).text.strip():
        foreign.append(CARD)
    if foreign:
        raise MirageError(
            f"{remote.repo} holds a dataset that mirage-ds did not make ({foreign[0]}). "
            "Choose another --repo, or add --replace to overwrite its card."
        )
    return None


def _check_kept(
    repo: str, published: Manifest, lineages: Mapping[str, str], removed: Collection[str]
) -> None:
    staying = {name: each for name, each in published.categories.items() if name not in removed}
    if dropped := [name for name in staying if name not in lineages]:
        raise MirageError(
            f"This push would drop {', '.join(dropped)} from {repo}. "
            "Build that too, choose another --repo, or add --replace."
        )
    if other := [name for name, each in staying.items() if each.making.lineage != lineages[name]]:
        raise MirageError(
            f"{repo} holds a different build of {', '.join(other)} (another editor, seed or photos). "
            "Choose another --repo, or add --replace to overwrite it."
        )


def _changes(
    manifest: Manifest, card: str, files: Mapping[str, Path], remote: _Remote
) -> list[CommitOperationAdd | CommitOperationDelete]:
    """Shards and previews are named after their content, so one that is there, whole, needs no upload."""
    texts = {MANIFEST: manifest.to_json().encode(), CARD: card.encode()}
    there = remote.files
    return [
        *(
            CommitOperationAdd(name, path)
            for name, path in files.items()
            if name not in there or not _same(there[name], path)
        ),
        *(
            CommitOperationAdd(name, text)
            for name, text in texts.items()
            if name not in there or there[name].blob_id != git_hash(text)
        ),
        *(CommitOperationDelete(name) for name in there if is_ours(name) and name not in files),
    ]


def _same(there: RepoFile, file: Path) -> bool:
    return there.lfs.sha256 == sha256_of(file) if there.lfs else there.size == file.stat().st_size


def _commit(
    api: HfApi, remote: _Remote, operations: list[CommitOperationAdd | CommitOperationDelete], message: str
) -> None:
    try:
        # The parent makes the commit fail if someone pushed after the checks.
        api.create_commit(
            remote.repo, operations, commit_message=message, repo_type="dataset", parent_commit=remote.commit
        )
    except (ValueError, RuntimeError) as error:
        if isinstance(error.__cause__, httpx2.TransportError):
            raise error.__cause__ from None
        # How the client reports a card that the Hub refuses, and an upload that failed.
        raise MirageError(f"Cannot push to {remote.repo}, and nothing was published: {error}") from error
