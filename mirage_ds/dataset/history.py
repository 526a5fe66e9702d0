"""What a Hub repository's past means for a push: a person's edits to its card, and what was deleted."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from huggingface_hub import GitCommitInfo, HfApi

from mirage_ds.dataset.manifest import CARD
from mirage_ds.errors import MirageError
from mirage_ds.text import some

OURS = "Publish "
"""How the titles of our commits begin."""
OWN_TEXT = "<!-- What you write below this line stays when mirage-ds updates the card. -->"


@dataclass
class History:
    api: HfApi
    repo: str
    repo_type: str
    commit: str | None

    @cached_property
    def _commits(self) -> list[GitCommitInfo]:
        return self.api.list_repo_commits(self.repo, repo_type=self.repo_type, revision=self.commit)

    def _files(self, commit: str | None) -> list[str]:
        return self.api.list_repo_files(self.repo, repo_type=self.repo_type, revision=commit)

    def _card(self, commit: str | None) -> tuple[str, str]:
        """Its generated part, and the rest."""
        if CARD not in self._files(commit):
            return "", ""
        file = self.api.hf_hub_download(self.repo, CARD, repo_type=self.repo_type, revision=commit)
        generated, _, own = Path(str(file)).read_text(encoding="utf-8", errors="replace").partition(OWN_TEXT)
        return generated.strip(), own.strip()

    def card_with_own_text(self, card: str, *, replace: bool) -> str:
        """The new card, with what a person has added. An edit to the generated part is refused."""
        generated, own = self._card(self.commit)
        last = next((each.commit_id for each in self._commits if each.title.startswith(OURS)), self.commit)
        if generated and not replace and generated != self._card(last)[0]:
            raise MirageError(
                f"Someone has edited the card of {self.repo} since the last push. Move that text to its end, "
                f"below the line {OWN_TEXT} Or add --replace to overwrite it."
            )
        return f"{card}\n{OWN_TEXT}\n" + f"\n{own}\n" * bool(own)

    def must_be_erased(self, files: Collection[str], subject: Callable[[str], str], *, replace: bool) -> bool:
        """Before it is made public with these files. `subject` gives a file's category, or nothing."""
        past = {subject(file) for each in self._commits for file in self._files(each.commit_id)}
        if (gone := sorted(past - {"", *map(subject, files)})) and not replace:
            raise MirageError(
                f"The history of {self.repo} holds {some(gone)}, which --public would let anyone download. "
                "Choose another --repo, or add --replace to erase the history for good."
            )
        return bool(gone)

    def make_public(self, *, erase: bool) -> None:
        if erase:
            self.api.super_squash_history(self.repo, repo_type=self.repo_type, commit_message=f"{OURS}anew")
        self.api.update_repo_settings(self.repo, repo_type=self.repo_type, private=False)
