"""Publishing a dataset to the Hub, in one commit."""

from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from huggingface_hub import DatasetCard

from mirage_ds.console import console
from mirage_ds.dataset.card import render_card
from mirage_ds.dataset.manifest import CARD, MANIFEST, Manifest, is_ours, parse_manifest, read_manifest
from mirage_ds.dataset.repository import Repository
from mirage_ds.dataset.stored import Stored, hub_errors
from mirage_ds.dataset.verify import damaged_files
from mirage_ds.errors import MirageError

_NOT_DATA = ("", ".md", ".txt", ".pdf", ".cff")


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
    with hub_errors(f"Cannot push to {repo}"):
        remote = Repository(repo, "dataset", public)
        if not remote.exists and lineages is not None:
            remote.create(private=True)
            console.print(f"Created {remote.name} on the Hub, private and empty until the build ends.")
        if not replace and (published := _published(remote)) and lineages is not None:
            _check_kept(remote.name, published, lineages, removed)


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
    with hub_errors(f"Cannot push to {repo}"):
        remote = Repository(repo, "dataset", public)
        if not remote.exists:
            remote.create(private=not public)
        if not replace and (published := _published(remote)):
            lineages = {
                name: category.making.lineage
                for name, category in manifest.categories.items()
                # Emptying a published category drops it too.
                if category.samples
                or not (name in published.categories and published.categories[name].samples)
            }
            _check_kept(remote.name, published, lineages, removed)
        return remote.publish(
            {**files, MANIFEST: manifest.to_json().encode()},
            render_card(manifest, remote.name),
            f"{manifest.samples} defect samples",
            is_ours=is_ours,
            category_of=_category_of,
            replace=replace,
        )


def _category_of(file: str) -> str:
    return file.split("/")[1] if is_ours(file) and file.endswith(".parquet") else ""


def _published(remote: Repository) -> Manifest | None:
    """The build in the repository, or None if it holds no dataset. Someone else's dataset is an error."""
    if MANIFEST in remote.files:
        try:
            return parse_manifest(remote.read(MANIFEST), remote.name)
        except MirageError as error:
            raise MirageError(f"{error} Or overwrite it with --replace.") from error
    foreign = [name for name in remote.files if PurePosixPath(name).suffix.lower() not in _NOT_DATA]
    # A repository made on the Hub's site starts with a card that holds only a licence.
    if CARD in remote.files and DatasetCard(remote.read(CARD).decode(errors="replace")).text.strip():
        foreign.append(CARD)
    if foreign:
        raise MirageError(
            f"{remote.name} holds a dataset that mirage-ds did not make ({foreign[0]}). "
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
