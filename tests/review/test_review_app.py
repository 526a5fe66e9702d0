import io
import socket

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from support.pages import SHAPE, attempt, cards, decide, draw_region, rectangle, undo, upload

from mirage_ds.cli import main
from mirage_ds.pages.server import MAX_UPLOAD
from mirage_ds.review.render import as_thumbnail
from mirage_ds.review.review_app import review_app
from mirage_ds.review.reviews import Reviews
from mirage_ds.sources.images import encode_png
from mirage_ds.store.workspace import Decision


@pytest.fixture
def client(tmp_path, work):
    return review_app(Reviews(tmp_path)).test_client()


def test_verdicts_join_outcomes_and_survive_a_restart(client, tmp_path):
    decide(client, "plain", verdict="reject")
    decide(client, "near-miss", verdict="accept")
    restarted = review_app(Reviews(tmp_path)).test_client()
    rejected = {name: card["reason"] for name, card in cards(restarted).items() if card["reason"]}
    assert rejected == {"plain": "reviewer", "unchanged": "unchanged", "blocked": "blocked"}
    assert decide(restarted, "near-miss", verdict=None).json["cards"][0]["reason"] == "clip_c2"


def test_a_drawn_mask_lets_an_attempt_without_one_be_restored(client, work):
    assert "Draw one" in decide(client, "unchanged", verdict="accept").json["error"]
    name = upload(client, "unchanged", encode_png(rectangle(5, 5))).json["mask"]
    decide(client, "unchanged", mask=name)
    decide(client, "unchanged", verdict="accept")
    assert "without a mask" in decide(client, "unchanged", mask=None).json["error"]
    assert work.decisions() == {"unchanged": Decision(verdict="accept", mask=name)}
    assert np.array_equal(work.mask(name), rectangle(5, 5))


@pytest.mark.parametrize(
    ("name", "mask", "message"),
    [
        ("plain", np.zeros(SHAPE, bool), "empty"),
        ("plain", rectangle().T, "60 x 90, its photo 90 x 60"),
        ("plain", rectangle(y=58), "changed nothing"),
        ("blocked", rectangle(), "no edit"),
    ],
)
def test_a_mask_that_cannot_be_applied_is_refused_both_ways(client, work, name, mask, message):
    assert message in upload(client, name, encode_png(mask)).json["error"]
    assert message in decide(client, name, mask=work.put(mask)).json["error"]
    assert not work.decisions()


def test_a_list_is_judged_as_far_as_it_can_be_and_undone_in_one_step(client, work):
    decide(client, "plain", verdict="reject")
    before = cards(client)
    reply = decide(client, *before, verdict="accept")
    assert len(reply.json["refused"]) == 2
    assert {name for name, card in cards(client).items() if card["reason"]} == {"unchanged", "blocked"}
    assert work.decision("plain").seen == before["plain"]["mask"]
    assert undo(client, reply).status_code == undo(client, reply).status_code == 200
    assert cards(client) == before and not work.decision("plain").seen


def test_a_step_and_its_undo_leave_alone_what_another_server_stored(client, work, tmp_path):
    other, stale = review_app(Reviews(tmp_path)).test_client(), cards(client)["plain"]
    first, second = (work.put(rectangle(x, 5)) for x in (5, 9))
    decide(other, "plain", mask=first)
    for change in ({"verdict": "accept"}, {"mask": second}, {"mask": None}):
        assert decide(client, "plain", seen=stale, **change).status_code == 409
    rejected = decide(client, "plain", seen=stale, verdict="reject")
    corrected = decide(other, "plain", mask=second)
    undo(client, rejected)
    assert work.decision("plain") == Decision(mask=second)
    decide(client, "plain", verdict="accept")
    assert undo(other, corrected).status_code == undo(client, rejected).status_code == 409
    assert work.decision("plain") == Decision(verdict="accept", mask=second)


changes = st.fixed_dictionaries(
    {},
    optional={"verdict": st.sampled_from(["accept", "reject", None]), "mask": st.sampled_from([5, 9, None])},
)


@given(changes=st.lists(changes, max_size=5))
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_undo_passes_through_every_earlier_decision(client, work, changes):
    history = []
    for change in changes:
        drawn = {"mask": work.put(rectangle(change["mask"]))} if change.get("mask") else {}
        history.append((work.decision("near-miss"), decide(client, "near-miss", **change | drawn)))
    for before, reply in reversed(history):
        assert undo(client, reply).status_code == 200 and work.decision("near-miss") == before


def test_a_region_must_fit_its_photo_and_replaces_only_the_one_that_was_seen(client, work):
    assert "60 x 90, its photo" in draw_region(client, "plain", rectangle().T).json["error"]
    name = draw_region(client, "plain", rectangle()).json["region"]["mask"]
    assert client.get("/api/samples/narrow").json["region"]["mask"] == name
    assert client.get("/api/samples/painted").json["region"] is None
    assert draw_region(client, "narrow", rectangle(5)).status_code == 409
    assert draw_region(client, "narrow", np.zeros(SHAPE, bool), name).json == {"region": None}
    assert work.regions("tile") == {}


def test_bad_requests_change_nothing(client, work):
    assert upload(client, "plain", b"no picture").status_code == 400
    assert upload(client, "plain", bytes(MAX_UPLOAD + 1)).status_code == 413
    assert decide(client, "plain", verdict="maybe").status_code == 400
    assert decide(client, "plain", mask="../../photo").status_code == 400
    assert decide(client, "blocked", verdict="accept").status_code == 400
    assert (
        decide(client, "stranger", seen={"picture": "x", "mask": None}, verdict="reject").status_code == 409
    )
    assert not work.decisions()


def test_a_build_is_noticed_and_a_verdict_on_its_old_picture_refused(client, work):
    version, seen = client.get("/api/version").json, cards(client)["plain"]
    decide(client, "faint", verdict="reject")
    assert client.get("/api/version").json == version
    work.save_outcomes(
        "tile", [attempt(work, "plain", level=90), attempt(work, "faint"), attempt(work, "new")]
    )
    assert client.get("/api/version").json != version
    assert decide(client, "plain", seen=seen, verdict="accept").status_code == 409
    verdicts = {name: card["verdict"] for name, card in cards(client).items()}
    assert verdicts == {"painted": None, "plain": None, "faint": "reject", "new": None}


@pytest.mark.parametrize("origin", [None, "null", "http://other.test", "http://localhost:3000"])
def test_only_the_page_itself_may_write(client, work, origin):
    headers = {"Origin": origin} if origin else {}
    assert decide(client, "plain", headers=headers, verdict="reject").status_code == 403
    assert not work.decisions()


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("127.0.0.1:8750", 200),
        ("[::1]:8750", 200),
        ("other.test:8750", 403),
        ("127.0.0.1.other.test", 403),
        ("localhost.other.test", 403),
    ],
)
def test_a_foreign_name_gets_nothing(client, host, status):
    response = client.get("/api/samples", headers={"Host": host})
    assert response.status_code == status
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy


@pytest.mark.parametrize("route", ["pictures", "thumbnails", "heatmaps"])
def test_nothing_outside_the_work_folder_is_served(client, work, tmp_path, route):
    heatmap = work.outcomes()[1].heatmap
    assert client.get(f"/{route}/{heatmap}").status_code == 200
    work.picture(heatmap).rename(tmp_path / "private.png")
    work.picture(heatmap).symlink_to(tmp_path / "private.png")
    for name in (heatmap, "..%2Fprivate", "..%5Cprivate", "f" * 32):
        assert client.get(f"/{route}/{name}").status_code in (400, 404)


def test_a_thumbnail_outlines_one_pixel_of_a_large_grey_photo():
    mask = np.zeros((3000, 4000), bool)
    mask[1500, 2000] = True
    small = np.array(Image.open(io.BytesIO(as_thumbnail(np.zeros(mask.shape, np.uint8), mask).data)))
    assert small.shape == (168, 224, 3)
    assert small[76:92, 104:120].max() > 128 > small[:70].max()


def test_the_command_explains_a_folder_without_work(tmp_path):
    result = CliRunner().invoke(main, ["review", str(tmp_path)])
    assert result.exit_code == 1 and "no work/outcomes" in result.output


def test_the_command_explains_a_damaged_decision(tmp_path, work):
    work.decide("plain", Decision())
    (work.root / "reviews" / "plain.json").write_bytes(b"{")
    result = CliRunner().invoke(main, ["review", str(tmp_path)])
    assert result.exit_code == 1 and "plain.json is damaged" in result.output


def test_the_command_explains_a_busy_port(tmp_path, work):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(main, ["review", str(tmp_path), "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 1 and "Cannot listen on 127.0.0.1" in result.output
