"""Editing, aligning, masking and scoring as tasks. Each runs itself, in whichever worker takes it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from pydantic import JsonValue

from mirage_ds.align.pair import align
from mirage_ds.arrays import paste, region
from mirage_ds.billing.reply_cache import Replies
from mirage_ds.editors.framing import Frame, from_editor, to_editor
from mirage_ds.editors.registry import load_editor
from mirage_ds.errors import MirageError
from mirage_ds.files import digest
from mirage_ds.filters.filter import Candidate
from mirage_ds.filters.parts import only_parts
from mirage_ds.filters.region import PASS
from mirage_ds.processes.task import CpuTask, Device, ModelTask
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import Answer, Editor, Request
from mirage_ds.sources.images import read_image
from mirage_ds.store.results import Edit, Heat, Parts, Result, Score
from mirage_ds.store.sites import photo_of
from mirage_ds.store.workspace import Workspace
from mirage_ds.types import Pair, Pixels, Reason, Rejected


class EditTask(ModelTask):
    """Has an editor on a device answer one request, and stores the reply as a bought one is stored."""

    alone = True
    key: str
    replies: Path
    source: str
    frame: Frame
    prompt: str
    repeat: int

    @classmethod
    def run(cls, batch: Sequence[Self], device: Device, workspace: Workspace) -> list[None]:
        for task in batch:
            picture = to_editor(photo_of(workspace, task.source), task.frame)
            with device.using(task.model) as editor:
                raw = editor.send(Request(task.prompt, (picture,), task.repeat))
            Replies(task.replies).put(task.key, raw)
        return [None] * len(batch)


class AlignTask(CpuTask):
    """Turns a reply or an imported file into an edit. The answer is a `Result`."""

    file: Path
    editor: str
    reader: str | None
    """The spec of the editor that can read the file as a reply; None where it is a picture."""
    source: str
    frame: Frame

    def answer(self, workspace: Workspace) -> JsonValue:
        if self.reader:
            answer = _reader(self.reader).read(Replies.read(self.file))
        else:
            answer = Answer(self.file.read_bytes(), 0, self.editor)
        return aligned(workspace, answer, self.source, self.frame).model_dump(mode="json")


@cache
def _reader(spec: str) -> Editor:
    # The price plays no part in reading a picture, but a model that the table lacks needs one.
    return cast(Editor, load_editor(spec, Options(price=1)))


def aligned(workspace: Workspace, answer: Answer, picture: str, frame: Frame) -> Result:
    """Align the answer to the window of the source, and store it in the source's frame."""
    source, window = photo_of(workspace, picture), region(frame.window)
    try:
        pair = align(source[window], from_editor(picture_in(answer), frame))
    except Rejected as rejected:
        return Result.of_failure(answer.model, rejected)
    edited = source.copy()
    edited[window] = paste(pair.source, pair.edited, pair.valid)
    edit = Edit(picture=workspace.put(edited), window=frame.window, valid=workspace.put(pair.valid))
    return Result(editor=answer.model, edit=edit)


def picture_in(answer: Answer) -> Pixels:
    if answer.content is None:
        raise Rejected(answer.reason or Reason.NO_IMAGE, answer.detail)
    try:
        return read_image(answer.content)
    except MirageError as error:
        raise Rejected(Reason.NO_IMAGE, str(error)) from None


class MaskTask(ModelTask):
    """Compares an edit with its source. The answer is a `Heat`."""

    source: str
    edit: Edit
    keywords: tuple[str, ...]

    @property
    def key(self) -> str:
        """Stored heatmaps are filed under it, so it names its fields one by one."""
        edit = {name: getattr(self.edit, name) for name in ("picture", "exact", "window", "valid")}
        fields = {"masker": self.model.spec, "source": self.source, "edit": edit, "keywords": self.keywords}
        return digest(fields)[:16]

    @classmethod
    def run(cls, batch: Sequence[Self], device: Device, workspace: Workspace) -> list[Any]:
        pairs, frames = [], []
        for task in batch:
            source, window = photo_of(workspace, task.source), region(task.edit.window)
            edited = np.ascontiguousarray(workspace.pixels(task.edit.picture)[window])
            valid = workspace.mask(task.edit.valid) if task.edit.valid else np.ones(edited.shape[:2], bool)
            pairs.append(Pair(np.ascontiguousarray(source[window]), edited, valid, task.keywords))
            frames.append(np.zeros(source.shape[:2], np.float32))
        with device.using(batch[0].model) as masker:
            heatmaps = masker.heatmaps(pairs)
        for task, frame, heatmap in zip(batch, frames, heatmaps, strict=True):
            frame[region(task.edit.window)] = heatmap
        return [Heat(picture=workspace.put_heatmap(each), masker=masker.name).model_dump() for each in frames]


class ScoreTask(ModelTask):
    """Has one filter's model look at a sample. The answer is a `Score`."""

    filter: str
    source: str
    image: str
    category: str
    defect: str
    mask: str | None = None

    @property
    def key(self) -> str:
        """Stored scores are filed under it, so it names its fields one by one."""
        fields = {name: getattr(self, name) for name in ("source", "image", "category", "defect")}
        return digest({self.filter: self.model.spec} | fields | ({"mask": self.mask} if self.mask else {}))[
            :16
        ]

    @classmethod
    def run(cls, batch: Sequence[Self], device: Device, workspace: Workspace) -> list[Any]:
        items = [task.candidate(workspace) for task in batch]
        with device.using(batch[0].model) as scorer:
            found = scorer.score(items)
        return [Score(similarities=dict(each), model=scorer.name).model_dump() for each in found]

    def candidate(self, workspace: Workspace) -> Candidate:
        source, image = photo_of(workspace, self.source), workspace.pixels(self.image)
        mask = workspace.mask(self.mask) if self.mask else None
        return Candidate(source, image, self.category, self.defect, mask)


class PartsTask(ScoreTask):
    """Has the region rule look at each part of a mask. The answer is a `Parts`."""

    filter: str = "region"

    @classmethod
    def run(cls, batch: Sequence[Self], device: Device, workspace: Workspace) -> list[Any]:
        items, answers = [task.candidate(workspace) for task in batch], []
        with device.using(batch[0].model) as scorer:
            found = scorer.score_parts(items)
        for item, scores in zip(items, found, strict=True):
            assert item.mask is not None
            kept = only_parts(item.source, item.image, item.mask, [score >= PASS for score in scores])
            trims = kept.any() and not np.array_equal(kept, item.mask)
            answers.append(
                Parts(scores=scores, kept=workspace.put(kept) if trims else None).model_dump(mode="json")
            )
        return answers
