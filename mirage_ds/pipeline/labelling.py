"""From an edit to its label, and from the label and its scores to an outcome."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import JsonValue

from mirage_ds.arrays import paste, region
from mirage_ds.files import digest
from mirage_ds.filters.limits import LARGEST_CHANGE, broken_limit, is_off_product
from mirage_ds.filters.parts import without_other_parts
from mirage_ds.filters.region import PASS
from mirage_ds.masks.compose import bounding_box, change_score, compose
from mirage_ds.masks.threshold import to_mask
from mirage_ds.pipeline.category import EXACT, CategoryBuild
from mirage_ds.pipeline.plan import seeded
from mirage_ds.processes.task import CpuTask
from mirage_ds.store.results import Edit, Heat, Label, Parts, Result, Score
from mirage_ds.store.sites import Site, allowed, photo_of, product_in
from mirage_ds.store.state import Attempt
from mirage_ds.store.workspace import Outcome, Workspace
from mirage_ds.types import DRAFTED, Mask, Pixels, Reason, Sample


def label_key(category: CategoryBuild, attempt: Attempt, mask: str | None, heat: Heat | None) -> str:
    """All that a label depends on, besides its edit."""
    drawn = mask or (heat and heat.picture, category.threshold)
    if mask and heat and _restores(category, attempt):
        drawn = digest(mask, heat.picture, category.threshold)
    region = category.state.regions.get(attempt.defect.name)
    return digest(
        drawn, category.design.full_frame, category.state.roi, *([region.model_dump()] if region else ())
    )[:16]


def _restores(category: CategoryBuild, attempt: Attempt) -> bool:
    """Whether a whole frame must lose the changes that its mask leaves out, lest they go unlabelled."""
    return category.design.full_frame and category.trims and not attempt.from_example


class LabelTask(CpuTask):
    """Takes the `known` mask or thresholds the heatmap, and blends that part of the edit into the source."""

    id: str
    site: Site
    edit: Edit
    known: str | None
    heatmap: str | None
    threshold: float | None
    full_frame: bool
    restores: bool
    trimmed: bool
    """Whether `known` is what the region rule left of a mask, and not a person's."""

    @classmethod
    def of(
        cls,
        category: CategoryBuild,
        attempt: Attempt,
        edit: Edit,
        known: str | None,
        heat: Heat | None,
        *,
        trimmed: bool,
    ) -> Self:
        site = category.site(attempt.photo, attempt.defect.name)
        return cls(
            id=attempt.id,
            site=Site(photo=site.photo, studied=()) if attempt.real else site,
            edit=edit,
            known=known,
            heatmap=heat.picture if heat else None,
            threshold=category.threshold if heat else None,
            full_frame=category.design.full_frame or attempt.real,
            restores=bool(known) and _restores(category, attempt),
            trimmed=trimmed,
        )

    def answer(self, workspace: Workspace) -> JsonValue:
        site, source = self.site, photo_of(workspace, self.site.photo)
        mask = workspace.mask(self.known) if self.known else self._found(workspace)
        image = blended(workspace, self.id, source, self.edit, mask, full_frame=self.full_frame)
        if self.restores:
            image = without_other_parts(source, image, self._found(workspace), mask)
        if not (label := measure(workspace, site, image, mask)):
            return None
        # A user's region or mask says better than we can where the product is.
        judged = site.studied and site.is_free and (self.trimmed or not self.known) and not self.edit.exact
        off = bool(judged) and is_off_product(mask, product_in(workspace, site.studied, site.photo))
        return label.model_dump(mode="json") | {"off_product": off}

    def _found(self, workspace: Workspace) -> Mask:
        """The masker's mask, or else the painter's."""
        if not self.heatmap or self.threshold is None:
            assert self.edit.exact
            return workspace.mask(self.edit.exact)
        heatmap, window = workspace.heatmap(self.heatmap), region(self.edit.window)
        mask = np.zeros(heatmap.shape, bool)
        mask[window] = to_mask(heatmap[window], self.threshold)
        return mask


def blended(
    workspace: Workspace, sample_id: str, source: Pixels, edit: Edit, mask: Mask, *, full_frame: bool
) -> Pixels:
    """The image that is published with this mask."""
    edited = workspace.pixels(edit.picture)
    if full_frame or not mask.any():
        return edited
    # A painter's pixels already have the photo's grain.
    return paste(source, edited, mask) if edit.exact else compose(source, edited, mask, seeded(sample_id))


def measure(
    workspace: Workspace, site: Site, image: Pixels, mask: Mask, stored: Edit | None = None
) -> Label | None:
    """None where nothing changed. `stored` names the image and the mask, if the workspace has them."""
    source, box = photo_of(workspace, site.photo), bounding_box(mask)
    if not mask.any() or np.array_equal(image[region(box)], source[region(box)]):
        return None
    roi = allowed(workspace, site)
    return Label(
        image=stored.picture if stored else workspace.put(image),
        mask=(stored and stored.exact) or workspace.put(mask),
        area=np.count_nonzero(mask) / mask.size,
        bbox=box,
        change=change_score(source, image, mask),
        outside_roi=roi is not None and bool((mask & ~roi).any()),
    )


def outcome_of(
    category: CategoryBuild,
    attempt: Attempt,
    result: Result,
    heat: Heat | None = None,
    label: Label | None = None,
    scores: Sequence[Score] = (),
    masker: str | None = None,
    parts: Parts | None = None,
) -> Outcome:
    """`scores` has one for each of the category's filters, unless there is no label."""
    reasons = [_unfit(category, attempt, result.edit, label) if result.edit else result.reason]
    published: dict[str, object] = {}
    if parts and label:
        shown = [score for score in parts.scores if score >= PASS or label.mask != parts.kept]
        published["region_score"] = min(shown)
        decisive = max(shown) if category.trims else min(shown)
        reasons.append(Reason.NO_DEFECT if decisive < PASS else None)
    for (each, _), score in zip(category.filters_for(attempt), scores, strict=False):
        reasons.append(each.reason(score.similarities, category.design))
        published |= each.fields(score.similarities)
    if label:
        published |= {"change_score": label.change, "mask_area": label.area, "bbox": label.bbox}
    if result.edit:
        known = "imported" if attempt.real or category.state.imported is not None else EXACT
        known = DRAFTED if attempt.real and category.example(attempt.id).drafted else known
        published["masker"] = masker or (heat.masker if heat else known)
    sample = {
        "id": attempt.id,
        "source_id": attempt.photo.id,
        "source_file": attempt.photo.file,
        "category": category.name,
        "defect_type": attempt.defect.name,
        "prompt": attempt.prompt,
        "description": attempt.defect.description,
        "editor": result.editor,
        "real": attempt.real or category.state.imported_real,
        "donor_id": attempt.donor,
    }
    return Outcome(
        sample=Sample.model_validate(sample | published),
        reason=next(filter(None, reasons), None),
        detail=result.detail,
        source=attempt.photo.picture,
        edit=result.edit.picture if result.edit else None,
        heatmap=heat.picture if heat else None,
        image=label.image if label else None,
        mask=label.mask if label else None,
        scorer=scores[0].model if scores else None,
    )


def _unfit(category: CategoryBuild, attempt: Attempt, edit: Edit, label: Label | None) -> Reason | None:
    if label is None:
        return Reason.UNCHANGED
    if attempt.real:
        return None
    (height, width), (least, most) = attempt.photo.shape, category.areas(attempt.defect)
    seen = edit.window[2] * edit.window[3] / (height * width)
    most = most or (1 if category.masker == EXACT or attempt.donor else LARGEST_CHANGE * seen)
    reason = broken_limit(label.area, least, most, outside_roi=label.outside_roi)
    return reason or (Reason.OFF_PRODUCT if label.off_product else None)
