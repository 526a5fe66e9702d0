"""A dataset's attempts, joined with the reviewer's decisions."""

import re
import threading
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.files import digest
from mirage_ds.pages.server import Conflict
from mirage_ds.pipeline.labelling import blended
from mirage_ds.review.doubt import Doubt, doubts
from mirage_ds.store.results import load_result
from mirage_ds.store.state import load_state
from mirage_ds.store.workspace import Decision, Outcome, Region, Workspace
from mirage_ds.types import CORRECTED, Mask, Pixels

_PICTURE_NAME = re.compile(r"[0-9a-f]{32}")


def shown(outcome: Outcome) -> str:
    """The picture that stands for an attempt."""
    return outcome.image or outcome.edit or outcome.source


def mask_of(outcome: Outcome, decision: Decision) -> str | None:
    """The mask that the next build will use."""
    return decision.mask or decision.seen or outcome.mask


def withdrawn(outcome: Outcome, decision: Decision) -> bool:
    """Whether the outcome still shows a corrected mask that the next build will drop."""
    return outcome.sample.masker == CORRECTED and not decision.pictures


class Reviews:
    """Safe to share between threads. It follows a build that runs meanwhile."""

    def __init__(self, dataset: Path) -> None:
        self.name = dataset.resolve().name
        self.workspace = Workspace(dataset)
        if not self.workspace.outcome_files():
            raise MirageError(
                f"{dataset} has nothing to review: it holds no work/outcomes. Give the --out folder of a "
                "`mirage-ds build`; a copy from the Hub has no work folder."
            )
        self.lock = threading.RLock()
        """Held by whoever reads a decision in order to change it."""
        self._loaded = ""
        self._attempts: dict[str, tuple[Outcome, Doubt]] = {}
        self.listing()

    def version(self) -> str:
        """Changes whenever a build writes its outcomes."""
        stats = [(file.name, file.stat()) for file in self.workspace.outcome_files()]
        return digest([(name, stat.st_ino, stat.st_mtime_ns, stat.st_size) for name, stat in stats])[:16]

    def refresh(self) -> None:
        with self.lock:
            if (version := self.version()) != self._loaded:
                outcomes = self.workspace.outcomes()
                pairs = zip(outcomes, doubts(outcomes), strict=True)
                self._attempts = {outcome.sample.id: (outcome, doubt) for outcome, doubt in pairs}
                self._loaded = version

    def listing(self) -> tuple[str, list[tuple[Outcome, Doubt, Decision]]]:
        """The version and every attempt."""
        with self.lock:
            self.refresh()
            decisions, undecided = self.workspace.decisions(), Decision()
            return self._loaded, [
                (outcome, doubt, decisions.get(sample_id, undecided))
                for sample_id, (outcome, doubt) in self._attempts.items()
            ]

    def attempt(self, sample_id: str) -> tuple[Outcome, Doubt, Decision]:
        """The outcome as of the last `refresh`, and the decision as it is on disk."""
        if not (known := self._attempts.get(sample_id)):
            raise Conflict(f"The dataset no longer has a sample {sample_id}. Refresh the list.")
        return *known, self.workspace.decision(sample_id)

    def picture(self, name: str) -> Path:
        """The file of a picture, which lies inside the work folder whatever the name or a link says."""
        if _PICTURE_NAME.fullmatch(name):
            file = self.workspace.picture(name).resolve()
            if file.is_file() and file.is_relative_to(self.workspace.root.resolve()):
                return file
        raise MirageError(f"The work folder has no picture {name}. Run the build again.")

    def region(self, outcome: Outcome) -> Region | None:
        return self.workspace.regions(outcome.sample.category).get(outcome.sample.defect_type)

    def full_frame(self, outcome: Outcome) -> bool:
        """Whether the whole edit is published, whatever the mask. So is a real example."""
        state = load_state(self.workspace.dataset, "written", outcome.sample.category)
        return bool(state and (state.design.full_frame or (outcome.sample.real and state.imported is None)))

    def published(self, outcome: Outcome, mask: Mask) -> Pixels:
        """The image that the next build will make for this mask."""
        workspace, sample_id = self.workspace, outcome.sample.id
        if not (result := load_result(workspace, sample_id)) or not result.edit:
            raise MirageError(f"The work folder has lost the edit of {sample_id}. Run the build again.")
        source = workspace.pixels(outcome.source)
        return blended(workspace, sample_id, source, result.edit, mask, full_frame=self.full_frame(outcome))
