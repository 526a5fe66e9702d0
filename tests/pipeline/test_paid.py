"""Builds through the real Gemini and OpenAI clients, against the stand-in."""

import errno
import os
import signal
import sys
import time
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from support.builds import DifferenceMasker, decoded, rows, save_photos, start, wait_for
from support.clip_model import save_tiny_clip
from support.service_replies import FATAL, TRANSIENT
from support.services import KEY, RECOVERABLE

from mirage_ds import MirageError, build
from mirage_ds.billing import reply_cache as replies
from mirage_ds.billing.ledger import ledger_of
from mirage_ds.filters import clip
from mirage_ds.masks.threshold import iou
from mirage_ds.store.workspace import Workspace
from mirage_ds.types import Similarities


def painted_mask(server, row, source):
    """The blob that the stand-in painted for a row."""
    source = np.dstack([source] * 3) if source.ndim == 2 else source
    return next(
        seen.mask
        for seen in server.log
        if seen.prompt == row["prompt"] and seen.mask is not None and np.array_equal(seen.picture, source)
    )


def spent(out):
    return ledger_of(out).spent


@pytest.fixture
def command(photos, out, catalogue):
    return ["build", photos, "--out", out, "--editor", "gemini", "--defects", catalogue, "--clip", "none"]


def test_the_real_masker_finds_the_defects_in_drifted_replies(tmp_path, out, catalogue, server, hub_model):
    from skimage import data

    hub_model("facebook/dinov2-small"), hub_model("timm/resnet18.a1_in1k")
    (tmp_path / "cap").mkdir()
    Image.fromarray(data.brick()[:256, :256]).save(tmp_path / "cap" / "grey.png")
    Image.fromarray(data.coffee()[60:316, 160:416]).save(tmp_path / "cap" / "colour.png")
    server.drift, server.script = True, ["unchanged", "ok", "unrelated", "unchanged"]
    options = {"editor": "gemini", "defects": catalogue, "clip": save_tiny_clip("clip"), "clip_rule": "off"}
    built = build(tmp_path / "cap", out=out, count=4, max_cost=2, **options)
    assert built.manifest.categories["cap"].making.rejects == {"unchanged": 2, "unaligned": 1}
    assert len(rows(out)) == 4
    for row in rows(out).values():
        source, image = decoded(rows(out, "normal")[row["source_id"]]["image"]), decoded(row["image"])
        mask = decoded(row["mask"]) > 0
        assert iou(mask, painted_mask(server, row, source)) > 0.65
        assert image.shape == source.shape and np.array_equal(image[~mask], source[~mask])
        assert row["clip_score"] is not None and "dinov2" in row["masker"]


@pytest.mark.parametrize("editor", ["gemini", "openai"])
def test_bad_replies_are_typed_rejects_and_are_replaced(paid, server, editor):
    server.script = ["text_only", "safety_block", "not_an_image", "unchanged", "rate_limit", "dropped"]
    category = paid(editor=editor, count=8).manifest.categories["cap"]
    assert category.counts == {"dark spot": 4, "rim chip": 4}
    assert category.making.rejects == {"blocked": 1, "no_image": 2, "unchanged": 1}


def test_no_change_of_a_derived_setting_buys_an_image_again(paid, server, out):
    paid()
    first, masked = rows(out), DifferenceMasker.calls
    paid(threshold=0.3, max_cost=None)
    assert DifferenceMasker.calls == masked
    assert all(row["mask_area"] > first[name]["mask_area"] for name, row in rows(out).items())
    paid(masker="paper", clip=save_tiny_clip("clip"), clip_rule="off", full_frame=True, max_cost=None)
    assert rows(out).keys() == first.keys() and DifferenceMasker.calls == masked + 6
    paid(count=2, defaults=True, max_cost=None)
    assert rows(out).items() < first.items() and len(server.log) == 6


def test_datasets_that_share_a_work_folder_share_its_replies(paid, server, tmp_path):
    paid(out="a", work="shared")
    assert paid(out="b", work="shared", max_cost=None).manifest.spent_usd == 0
    assert rows("a") == rows("b") and len(server.log) == 6


def test_one_photo_and_prompt_that_come_up_twice_are_two_images(paid, server, tmp_path, out):
    paid(source=save_photos(tmp_path / "nut", [0]), prompt="Add a {name}.")
    assert len({seen.digest for seen in server.log}) == 2
    assert len({row["image"]["bytes"] for row in rows(out).values()}) == 6


def test_clip_rules_filter_the_stored_scores_and_count_rejects_by_condition(paid, server, out, monkeypatch):
    # The edit scores 0.3 on the defect's prompt. A 0.4 fails C2, C3 and C1, in this order.
    failures = [(), (), (2,), (0,), (1,), (0, 1, 2)]

    class Scripted:
        name = "scripted"

        def score(self, items):
            names = ("edited_normal", "source_defect", "source_normal")
            return [
                Similarities(
                    edited_defect=0.3, **{n: 0.4 if i in failed else 0.2 for i, n in enumerate(names)}
                ).model_dump()
                for failed in [failures.pop() for _ in items]
            ]

    monkeypatch.setattr(clip, "load_scorer", lambda spec, device: Scripted())
    assert paid(clip="any", clip_rule="off").manifest.samples == 6
    assert sorted(round(row["clip_margin"], 6) for row in rows(out).values()) == [-0.1] * 4 + [0.1] * 2
    assert paid(clip="any", clip_rule="lenient", max_cost=0).manifest.samples == 5
    category = paid(clip="any", clip_rule="paper", max_cost=0).manifest.categories["cap"]
    assert category.samples == 2 and category.making.rejects == {"clip_c1": 2, "clip_c2": 1, "clip_c3": 1}
    assert len(server.log) == 6


def test_a_model_that_cannot_load_stops_the_run_before_any_request(paid, server):
    with pytest.raises(MirageError, match="--clip none"):
        paid(clip="no-such-folder", defects=None)
    assert not server.log


def test_a_corrupt_photo_is_named_before_any_request(paid, server, photos):
    (photos / "z.png").write_bytes((photos / "0.png").read_bytes()[:900])
    with pytest.raises(MirageError, match=r"z\.png"):
        paid()
    assert not server.log


def test_a_dry_run_prices_the_plan_and_writes_nothing(paid, server, out, capsys):
    quote = paid(dry_run=True, count=100).quote
    assert (quote.requests, quote.worst_requests) == (100, 200) and 3 < quote.usual < quote.worst / 2
    assert f"${quote.usual:.2f}" in capsys.readouterr().out and not out.exists() and not server.log
    paid(count=6)
    assert paid(dry_run=True, count=100).quote.requests == 94


def test_a_paid_run_needs_a_cap_that_the_user_gave(paid, server, tmp_path):
    with pytest.raises(MirageError, match="--max-cost"):
        paid(max_cost=None)
    (tmp_path / "mirage.toml").write_text("max_cost = 100", encoding="utf-8")
    with pytest.raises(MirageError, match="nothing was approved"):
        paid(max_cost=None)
    assert not server.log


@pytest.mark.parametrize(("answer", "requests"), [(b"y\n", 2), (b"\n", 0)])
def test_a_terminal_is_asked_and_told_where_the_photos_go(command, server, answer, requests):
    keyboard, terminal = pytest.importorskip("pty").openpty()
    os.write(keyboard, answer)
    output = start(*command, "--count", 2, stdin=terminal).communicate()[0]
    os.close(keyboard), os.close(terminal)
    assert "Photos will be sent to 127.0.0.1" in output and len(server.log) == requests


def test_the_cap_holds_across_threads_and_restarts_and_leaves_a_smaller_dataset(paid, server, out, tmp_path):
    for name, seeds in (("cap", range(4)), ("nut", range(4, 8))):
        save_photos(tmp_path / "parts" / name, seeds)
    options = {"source": tmp_path / "parts", "count": 10, "concurrency": 16, "price": 0.1}
    server.latency = 0.05
    for _ in range(2):
        built = paid(max_cost=0.85, **options)
        assert len(server.log) == 8 and built.manifest.spent_usd == 0.8 and "--max-cost" in built.shortfall
    assert len(rows(out)) == 8 and {row["category"] for row in rows(out).values()} == {"cap", "nut"}
    assert not paid(max_cost=2, **options).shortfall and len(server.log) == len(rows(out)) == 20


def test_rejects_proposals_and_time_outs_count_but_refusals_do_not(paid, server, out):
    server.script = ["malformed", "ok", "no_answer", "rate_limit", "unchanged"]
    paid(count=2, defects=None, price=0.1, vlm_price=1, timeout=2, concurrency=1)
    assert spent(out) == pytest.approx(2 * 1 + (1 + 1 + 2) * 0.1)


def test_proposed_defects_are_saved_and_reused(paid, server, out):
    making = paid(count=10, defects=None).manifest.categories["cap"].making
    assert len(making.defects) == 10 and making.defects_by.startswith("model-written")
    paid(count=12, defects=None)
    assert Counter(seen.kind for seen in server.log) == {"proposal": 1, "edit": 12}
    paid(count=12, defects=out / "work" / "defects" / "cap.toml")
    assert len(server.log) == 13


def test_propose_retries_a_bounded_number_of_times_and_keeps_an_edited_file(photos, server, cli):
    arguments = [
        "propose",
        save_photos(photos, range(9)),
        "--vlm",
        "openai",
        "--out",
        "d.toml",
        "--max-cost",
        1,
    ]
    server.script = ["malformed", "too_few", "repeated"]
    assert "in 3 tries" in cli(*arguments).output and len(server.log) == 3
    assert cli(*arguments).exit_code == 0 and len(server.log[-1].pictures) == 5
    assert "may hold your edits" in cli(*arguments).output
    assert build(photos, editor="gemini", defects="d.toml", dry_run=True).quote.requests == 500


def test_a_run_whose_early_replies_are_rejected_stops_and_says_why(paid, server):
    server.rate, server.faults = 1, ("unchanged",)
    with pytest.raises(MirageError, match=r"of the first \d+ replies were rejected \(\d+ unchanged"):
        paid(count=200)
    assert len(server.log) <= 20


@pytest.mark.parametrize("event", FATAL)
def test_a_fatal_fault_stops_at_once_and_keeps_all_work(paid, server, out, event):
    server.script, server.echo_key = ["ok", "ok", event], True
    with pytest.raises(MirageError) as error:
        paid(concurrency=1)
    assert len(server.log) == 3 and len(rows(out)) == 2 and KEY not in str(error.value)
    paid()
    assert len(server.log) == 7 and len(rows(out)) == 6
    assert not any(KEY.encode() in file.read_bytes() for file in out.rglob("*") if file.is_file())


def test_a_failed_change_of_editor_leaves_the_finished_dataset(paid, server, photos, out):
    build(photos, out=out, count=4)
    first, server.script = rows(out), ["ok", "daily_quota"]
    with pytest.raises(MirageError):
        paid(concurrency=1)
    assert rows(out) == first


def test_an_outage_ends_the_run_after_bounded_retries(paid, server):
    server.rate, server.faults = 1, ("server_error",)
    with pytest.raises(MirageError, match="failed 7 times"):
        paid(count=50, concurrency=1)
    assert len(server.log) == 21


def test_a_rate_limit_pauses_and_slows_the_requests(paid, server):
    server.latency, server.retry_delay, server.script = 0.2, 0.5, ["rate_limit"] * 8
    times, answer = [], server.answer

    def timed(*arguments):
        times.append((server.in_flight, time.monotonic()))
        return answer(*arguments)

    server.answer = timed
    paid(count=8, concurrency=8)
    assert times[8][1] - times[0][1] >= 0.7 and max(flying for flying, _ in times[8:]) < 8


def test_a_full_disk_loses_only_the_requests_in_flight(paid, server, out, monkeypatch):
    write = replies.write_atomic

    def filling(*arguments, **options):
        if len(server.log) > 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(replies, "write_atomic", filling)
        paid(count=10, concurrency=1, price=0.1)
    paid(count=10)
    assert len(rows(out)) == 10 and len(server.log) == 11 and spent(out) == pytest.approx(1.1)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_ctrl_c_stores_the_replies_in_flight(command, server, out):
    server.latency = 1.5
    process = start(*command, "--count", 40, "--max-cost", 9, "--concurrency", 4)
    wait_for(lambda: len(server.log) >= 4, process)
    process.send_signal(signal.SIGINT)
    output = process.communicate()[0]
    assert process.returncode == 130 and "Traceback" not in output
    assert len(list(out.glob("work/replies/*/*"))) == len(server.log) < 40


def test_info_shows_what_an_unfinished_run_has_spent(paid, out, cli):
    paid(price=0.1)
    ledger_of(out).record({"in flight at a kill": 0.25})
    assert "Spent: $0.85" in cli("info", out).output


def test_a_large_photo_is_edited_in_a_crop_at_native_resolution(paid, server, tmp_path, out):
    paid(source=save_photos(tmp_path / "nut", [0], size=(2400, 1500), grey=True), count=1)
    (row,), (seen,) = rows(out).values(), server.log
    assert max(seen.picture.shape) < 1400 and decoded(row["image"]).shape == (1500, 2400)
    assert (decoded(row["mask"]) > 0).sum() == pytest.approx(seen.mask.sum(), rel=0.1)


def test_other_editors_honour_roi_and_areas_by_rejection(paid, out):
    paid()
    areas = sorted(row["mask_area"] for row in rows(out).values())
    rejects = (
        paid(min_area=areas[1], max_area=areas[-2], max_cost=0).manifest.categories["cap"].making.rejects
    )
    assert rejects == {"too_small": 1, "too_large": 1}
    first = next(iter(rows(out).values()))
    Image.fromarray(decoded(first["mask"])).save("roi.png")
    rejects = paid(roi="roi.png", defaults=True, max_cost=0).manifest.categories["cap"].making.rejects
    assert rejects["outside_roi"] >= 4 and first["id"] in rows(out)


def test_a_plug_in_editor_runs_only_when_it_is_named(paid, out, tmp_path):
    code = "def edit(image, prompt):\n    image.paste('black', (20, 20, 30, 30))\n    return image\n"
    (tmp_path / "blacken.py").write_text(code, encoding="utf-8")
    assert paid(editor="blacken:edit", max_cost=None).manifest.samples == 6
    with pytest.raises(MirageError, match="--editor blacken:edit"):
        build(out=out, count=8)
    first, sys.modules["blacken"].edit.version = rows(out), 2
    paid(editor="blacken:edit")
    assert rows(out).keys().isdisjoint(first) and len(list(out.glob("work/replies/*/*"))) == 12


def test_soak_with_faults_and_kills(command, server, out):
    server.rate, server.faults, server.hang = 0.2, RECOVERABLE, 0.3
    options = [
        "--count",
        1000,
        "--max-cost",
        100,
        "--concurrency",
        8,
        "--prompt",
        "{name}, {place}, {severity}",
    ]
    kills = (150, 480, 900)
    for requests in kills:
        process = start(*command, *options)
        wait_for(lambda: len(server.log) >= requests, process)  # noqa: B023
        process.kill()
        process.communicate()
    process = start(*command, *options)
    output = process.communicate()[0]
    assert process.returncode == 0, output
    samples = rows(out)
    assert len(samples) == 1000 and set(Counter(row["defect_type"] for row in samples.values()).values()) == {
        500
    }
    answered = [seen for seen in server.log if seen.played not in TRANSIENT]
    stored = list(out.glob("work/replies/*/[0-9a-f]*"))
    # Every stored reply is used by exactly one attempt, and only what was in flight at a kill was lost.
    assert len(stored) == len(Workspace(out).outcomes())
    assert 0 <= len(answered) - len(stored) <= 8 * len(kills)
