"""The region rule in a build. Its model is scripted: a dark mark is a defect, and a blue one is none."""

import json
from functools import partial

import numpy as np
import pytest
from PIL import Image
from support.builds import decoded, photo, rows, save_photos

from mirage_ds.errors import MirageError
from mirage_ds.filters import clip
from mirage_ds.filters.parts import close_ups
from mirage_ds.legacy.states import FORMAT_1_CLIP
from mirage_ds.masks.compose import bounding_box, change_score
from mirage_ds.settings import DEFAULT_CLIP
from mirage_ds.store.workspace import Decision, Workspace

DEFECT, STICKER = np.s_[9:19, 9:19], np.s_[41:55, 41:55]
"""Less their rims, which the masker rounds off."""
EDITORS = """
def sticker(image, prompt):
    image.paste((0, 0, 255), (40, 40, 56, 56))
    return image

def both(image, prompt):
    image.paste((10, 10, 10), (8, 8, 20, 20))
    return sticker(image, prompt)
"""


class Scripted:
    def __init__(self):
        self.loaded, self.seen = [], 0

    def load(self, spec, device):
        self.name = spec
        self.loaded.append(spec)
        return self

    def score(self, items):
        self.seen += len(items)
        rest = dict.fromkeys(("edited_normal", "source_defect", "source_normal"), 0.0)
        return [{"edited_defect": item.image.mean() / 255, **rest} for item in items]

    def score_parts(self, items):
        self.seen += len(items)
        views = [close_ups(item.source, item.image, item.mask) for item in items]
        return [[0.2 if view.after[..., 2].max() > 230 else 0.9 for view in parts] for parts in views]


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(clip, "load_scorer", (scripted := Scripted()).load)
    return scripted


@pytest.fixture
def build(paid, model, tmp_path):
    (tmp_path / "marking.py").write_text(EDITORS, encoding="utf-8")
    return partial(paid, editor="marking:both", clip=None, count=2)


def pictures(out):
    sources = rows(out, "normal")
    for row in rows(out).values():
        yield (
            row,
            decoded(sources[row["source_id"]]["image"]),
            decoded(row["image"]),
            decoded(row["mask"]) > 0,
        )


def decide_all(out, decision):
    for outcome in Workspace(out).outcomes():
        Workspace(out).decide(outcome.sample.id, decision)


@pytest.mark.parametrize("full_frame", [False, True])
def test_a_part_that_is_no_defect_is_restored_and_every_column_agrees(build, model, out, full_frame):
    making = build(full_frame=full_frame).manifest.categories["cap"].making
    assert (making.settings["clip_rule"], model.loaded, len(rows(out))) == ("region", [DEFAULT_CLIP], 2)
    for row, source, image, mask in pictures(out):
        assert mask[DEFECT].all() and not mask[STICKER].any()
        assert np.array_equal(image[30:], source[30:])
        assert full_frame or np.array_equal(image[~mask], source[~mask])
        assert (row["mask_area"], tuple(row["bbox"])) == (mask.mean(), bounding_box(mask))
        assert (row["change_score"], row["region_score"]) == (change_score(source, image, mask), 0.9)
        assert row["clip_score"] == image.mean() / 255


def test_the_limits_apply_to_what_is_left(build, out):
    assert build(max_area=0.07).manifest.samples == 2


@pytest.mark.parametrize("full_frame", [False, True])
def test_accepting_a_trimmed_sample_keeps_it_as_it_was_seen(build, model, out, full_frame):
    build(full_frame=full_frame)
    before, seen = rows(out), model.seen
    decide_all(out, Decision(verdict="accept"))
    build()
    assert (
        rows(out) == {name: row | {"reviewed": True} for name, row in before.items()} and model.seen == seen
    )


@pytest.mark.parametrize("corrected", [False, True])
def test_a_reviewers_mask_is_never_trimmed(build, out, corrected):
    build(clip_rule="off")
    drawn = np.zeros((64, 64), bool)
    drawn[DEFECT] = drawn[STICKER] = True
    decide_all(out, Decision(mask=Workspace(out).put(drawn)) if corrected else Decision(verdict="accept"))
    build(clip_rule="region")
    assert [(mask[drawn].all(), row["region_score"]) for row, _, _, mask in pictures(out)] == [
        (True, 0.2)
    ] * 2


def test_with_nothing_left_a_sample_is_rejected_and_a_reviewer_can_restore_it(build, out):
    with pytest.raises(MirageError, match="4 no_defect"):
        build(editor="marking:sticker")
    Workspace(out).decide(Workspace(out).outcomes()[0].sample.id, Decision(verdict="accept"))
    build(editor="marking:sticker")
    ((row, _, image, mask),) = pictures(out)
    assert mask[STICKER].all() and image[STICKER][..., 2].min() > 230 and row["region_score"] == 0.2


def test_lost_masks_are_made_again(build, out):
    build()
    before = rows(out)
    for outcome in Workspace(out).outcomes():
        Workspace(out).picture(outcome.mask).unlink(missing_ok=True)
    for shard in out.glob("data/*/*.parquet"):
        shard.unlink()
    build()
    assert rows(out) == before


def test_an_imported_image_is_never_altered_so_all_of_its_parts_must_pass(model, tmp_path, out, cli):
    for seed, marks in enumerate([[DEFECT], [DEFECT, STICKER]]):
        image, mask = photo(seed), np.zeros((64, 64), bool)
        for mark, colour in zip(marks, (10, (0, 0, 255)), strict=False):
            image[mark], mask[mark] = colour, True
        for folder, picture in (("images", image), ("masks", mask)):
            (tmp_path / folder).mkdir(exist_ok=True)
            Image.fromarray(picture).save(tmp_path / folder / f"{seed}.png")
    command = ["import", "--images", "images", "--masks", "masks", "--category", "cap", "--out", out]
    command += ["--good", save_photos(tmp_path / "good")]
    assert "no_defect" in cli(*command, "--clip").output and model.loaded == [DEFAULT_CLIP]
    assert [row["source_file"] for row in rows(out).values()] == ["0.png"]
    cli(*command, "--clip-rule", "paper")
    before = rows(out)
    cli(*command, "--clip")
    assert len(before) == 2 and rows(out) == before


@pytest.mark.parametrize("named", [None, "my/model"])
def test_a_category_of_format_1_keeps_its_model_and_the_papers_rule(build, model, out, named):
    build(clip=named or FORMAT_1_CLIP, clip_rule="paper")
    for file in (*out.glob("work/*/cap.json"), out / "work" / "memory.json"):
        stored = json.loads(file.read_bytes())
        if "design" in stored:
            del stored["design"]["examples"]
            stored["design"]["clip"] = named
            file.write_text(json.dumps(stored), encoding="utf-8")
    (out / "work" / "written" / "cap.seal").unlink()
    before, seen = rows(out), model.seen
    build()
    assert rows(out) == before and model.seen == seen
    making = build(count=3).manifest.categories["cap"].making
    assert (making.models["clip"], making.settings["clip_rule"]) == (named or FORMAT_1_CLIP, "paper")
