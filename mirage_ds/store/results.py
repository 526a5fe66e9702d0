"""What has been derived for one attempt. Each part is keyed by what it depends on, so none is made twice."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mirage_ds.files import id_prefix, write_atomic
from mirage_ds.store.workspace import Workspace
from mirage_ds.types import Box, Reason, Record, Rejected


class Edit(Record):
    """The edited photo in the source's frame. Pictures are names in the workspace."""

    picture: str
    exact: str | None = None
    """The mask, where the editor knows it."""
    window: Box
    """The part of the photo that the editor saw."""
    valid: str | None = None
    """Where in the window the aligned reply has data; None for everywhere."""

    @property
    def pictures(self) -> set[str]:
        return set(filter(None, [self.picture, self.exact, self.valid]))


class Heat(Record):
    picture: str
    masker: str


class Label(Record):
    """A mask that is not empty, the image that is published with it, and what they measure."""

    image: str
    mask: str
    area: float
    bbox: Box
    change: float
    outside_roi: bool
    off_product: bool = False


class Score(Record):
    similarities: dict[str, float]
    """What one filter's model measured."""
    model: str


class Parts(Record):
    """The region rule's view of a label."""

    scores: tuple[float, ...]
    """One for each part of the mask that was judged."""
    kept: str | None = None
    """The mask of the parts that pass, if that is some of the mask but not all."""


class Result(BaseModel):
    editor: str
    edit: Edit | None = None
    reason: Reason | None = None
    """Why there is no edit."""
    detail: str = ""
    made_for: str = ""
    """What a painter or a graft was told that the id does not cover. It is made again when that changes."""
    heats: dict[str, Heat] = {}
    labels: dict[str, Label | None] = {}
    """None where the mask came out empty."""
    parts: dict[str, Parts] = {}
    scores: dict[str, Score] = {}

    @property
    def pictures(self) -> set[str]:
        labelled = [name for label in self.labels.values() if label for name in (label.image, label.mask)]
        return {
            *(self.edit.pictures if self.edit else ()),
            *(h.picture for h in self.heats.values()),
            *labelled,
            *(each.kept for each in self.parts.values() if each.kept),
        }

    def without(self, pictures: set[str]) -> "Result | None":
        """What is left when these are gone; None if the edit itself needs one."""
        if self.edit and self.edit.pictures & pictures:
            return None
        heats = {key: heat for key, heat in self.heats.items() if heat.picture not in pictures}
        labels = {
            k: each for k, each in self.labels.items() if not (each and {each.image, each.mask} & pictures)
        }
        parts = {key: each for key, each in self.parts.items() if each.kept not in pictures}
        return self.model_copy(update={"heats": heats, "labels": labels, "parts": parts})

    @classmethod
    def of_failure(cls, editor: str, rejected: Rejected) -> "Result":
        return cls(editor=editor, reason=rejected.reason, detail=rejected.detail)


def _file(workspace: Workspace, sample_id: str) -> Path:
    return workspace.root.joinpath("results", sample_id[-2:], f"{sample_id}.json")


def load_result(workspace: Workspace, sample_id: str) -> Result | None:
    try:
        return Result.model_validate_json(_file(workspace, sample_id).read_bytes())
    except (FileNotFoundError, ValidationError):  # A power cut can leave it empty; it can be made again.
        return None


def save_result(workspace: Workspace, sample_id: str, result: Result) -> None:
    write_atomic(_file(workspace, sample_id), result.model_dump_json())


def delete_result(workspace: Workspace, sample_id: str) -> None:
    _file(workspace, sample_id).unlink(missing_ok=True)


def stored_results(workspace: Workspace, category: str | None = None) -> Iterator[tuple[str, Result]]:
    """With their ids, whether or not the dataset uses them now."""
    for file in workspace.root.glob(f"results/*/{id_prefix(category) if category else ''}*.json"):
        if result := load_result(workspace, file.stem):
            yield file.stem, result


def add_to_result(workspace: Workspace, sample_id: str, part: str, key: str, value: object) -> None:
    """Keep what a step made among the `heats`, `labels`, `parts` or `scores`."""
    result = load_result(workspace, sample_id)
    assert result
    added = dict(result) | {part: getattr(result, part) | {key: value}}
    save_result(workspace, sample_id, Result.model_validate(added))
