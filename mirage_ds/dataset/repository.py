"""One commit to a Hub repository, which spares a person's text in the card and opens no deleted category."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import httpx2
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile
from huggingface_hub.errors import HfHubHTTPError, LocalTokenNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id
from huggingface_hub.utils.sha import git_hash

from mirage_ds.dataset.manifest import CARD
from mirage_ds.dataset.verify import sha256_of
from mirage_ds.errors import MirageError
from mirage_ds.text import some

_OURS = "Publish "
"""How the titles of our commits begin."""
OWN_TEXT = "<!-- What you write below this line stays when mirage-ds updates the card. -->"
_WRITE_TOKEN = "Make a token that can write at https://huggingface.co/settings/tokens."
_REFUSED = (401, 403)


@dataclass
class Repository:
    """A dataset's or a model's, as it was when it was looked at. The token may write to it."""

    name: str
    kind: str
    public: bool
    """Whether the user lets anyone see it."""

    def __post_init__(self) -> None:
        self._api = HfApi()
        validate_repo_id(self.name)
        try:
            self._user = self._api.whoami(cache=True)["name"]
        except LocalTokenNotFoundError:
            raise MirageError(
                f"Pushing to {self.name} needs a Hugging Face token. Run `hf auth login`, or set HF_TOKEN."
            ) from None
        self.name = self.name if "/" in self.name else f"{self._user}/{self.name}"
        self.files: dict[str, RepoFile] = {}
        try:
            self._look()
        except RepositoryNotFoundError:
            self.exists = False

    def _look(self) -> None:
        info = self._api.repo_info(self.name, repo_type=self.kind)
        if not info.private and not self.public:
            raise MirageError(
                f"{self.name} is public, so anyone could see these photos, or a model's features of them. "
                "Add --public, or choose another --repo."
            )
        self.exists, self._commit, self._private = True, info.sha, info.private
        tree = self._api.list_repo_tree(self.name, repo_type=self.kind, revision=info.sha, recursive=True)
        self.files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
        try:
            self._api.auth_check(self.name, repo_type=self.kind, write=True)
        except HfHubHTTPError as error:
            # Any other answer says nothing about the token, and the commit itself will tell.
            if error.response.status_code in _REFUSED:
                raise self._refusal("write to it") from error

    def create(self, *, private: bool) -> None:
        try:
            self._api.create_repo(self.name, repo_type=self.kind, private=private, exist_ok=True)
        except HfHubHTTPError as error:
            if error.response.status_code not in _REFUSED:
                raise
            owner, name = self.name.split("/")
            own = f" Or use --repo {self._user}/{name}." * (owner.lower() != self._user.lower())
            raise self._refusal(f"create repositories under {owner}", own) from error
        self._look()  # `private` is ignored if someone made the repository meanwhile.

    def _refusal(self, what: str, remedy: str = "") -> MirageError:
        return MirageError(f"Cannot push to {self.name}: the token may not {what}. {_WRITE_TOKEN}{remedy}")

    def read(self, file: str, commit: str | None = None) -> bytes:
        revision = commit or self._commit
        return Path(
            str(self._api.hf_hub_download(self.name, file, repo_type=self.kind, revision=revision))
        ).read_bytes()

    def publish(
        self,
        files: Mapping[str, Path | bytes],
        card: str,
        title: str,
        *,
        is_ours: Callable[[str], bool],
        category_of: Callable[[str], str],
        replace: bool,
    ) -> str:
        """Send what differs, delete our other files, and return the URL."""
        api, opening = self._api, self.public and self._private
        commits = api.list_repo_commits(self.name, repo_type=self.kind, revision=self._commit)
        last = next((each.commit_id for each in commits if each.title.startswith(_OURS)), self._commit)
        generated, own = self._card(self._commit)
        if generated and not replace and last != self._commit and generated != self._card(last)[0]:
            raise MirageError(
                f"Someone has edited the card of {self.name} since the last push. Move that text to its end, "
                f"below the line {OWN_TEXT} Or add --replace to overwrite it."
            )
        past = {
            category_of(file) for each in commits * bool(opening) for file in self._listing(each.commit_id)
        }
        if (gone := sorted(past - {"", *map(category_of, files)})) and not replace:
            raise MirageError(
                f"The history of {self.name} holds {some(gone)}, which --public would let anyone download. "
                "Choose another --repo, or add --replace to erase the history for good."
            )
        files = {**files, CARD: (f"{card}\n{OWN_TEXT}\n" + f"\n{own}\n" * bool(own)).encode()}
        changes: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, new) for name, new in files.items() if not self._has(name, new)),
            *(CommitOperationDelete(name) for name in self.files if is_ours(name) and name not in files),
        ]
        if changes:
            self._send(changes, _OURS + title)
        if gone:
            api.super_squash_history(self.name, repo_type=self.kind, commit_message=f"{_OURS}anew")
        if opening:
            api.update_repo_settings(self.name, repo_type=self.kind, private=False)
        return f"{api.endpoint}/{'datasets/' * (self.kind == 'dataset')}{self.name}"

    def _listing(self, commit: str | None) -> list[str]:
        return self._api.list_repo_files(self.name, repo_type=self.kind, revision=commit)

    def _card(self, commit: str | None) -> tuple[str, str]:
        """Its generated part, and the rest."""
        text = self.read(CARD, commit).decode(errors="replace") if CARD in self._listing(commit) else ""
        generated, _, own = text.replace("\r\n", "\n").partition(OWN_TEXT)
        return generated.strip(), own.strip()

    def _has(self, name: str, content: Path | bytes) -> bool:
        there = self.files.get(name)
        if there and there.lfs and isinstance(content, Path):
            return there.lfs.sha256 == sha256_of(content)
        return bool(
            there
            and there.blob_id == git_hash(content if isinstance(content, bytes) else content.read_bytes())
        )

    def _send(self, changes: list[CommitOperationAdd | CommitOperationDelete], title: str) -> None:
        try:
            # The parent makes the commit fail if someone pushed after the checks.
            self._api.create_commit(
                self.name, changes, commit_message=title, repo_type=self.kind, parent_commit=self._commit
            )
        except (ValueError, RuntimeError) as error:
            if isinstance(error.__cause__, httpx2.TransportError):
                raise error.__cause__ from None
            # How the client reports a card that the Hub refuses, and an upload that failed.
            raise MirageError(f"Cannot push to {self.name}, and nothing was published: {error}") from error
