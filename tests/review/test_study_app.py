import io
import json
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from support.builds import decoded, rows
from support.datasets import make_dataset
from support.pages import OWN_PAGE, make_study

import mirage_ds
from mirage_ds.cli import main
from mirage_ds.pages import server
from mirage_ds.store.workspace import Decision, Workspace
from mirage_ds.study.store import Study
from mirage_ds.study.study_app import study_app
from mirage_ds.study.voting import Voting


def join(app):
    client = app.test_client()
    client.post("/api/voter", headers=OWN_PAGE)
    return client, client.post("/api/turn", headers=OWN_PAGE).json


def vote(client, turn, choice="left", headers=OWN_PAGE):
    return client.post("/api/votes", json={"trial": turn["trial"], "choice": choice}, headers=headers)


def sides(client, turn, *more):
    return [client.get(f"/pictures/{turn['trial']}/{side}") for side in ("left", "right", *more)]


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path / "a study?.sqlite", {"dark": ["tile"], "mid": ["tile"], "light": ["tile"]})


def test_people_voting_at_once_lose_nothing_and_their_taste_is_the_ranking(study):
    app = study_app(Voting(study, 12))

    def prefer_light(_):
        client, turn = join(app)
        while turn["trial"]:
            left, right = (np.mean(Image.open(io.BytesIO(side.data))) for side in sides(client, turn))
            turn = vote(client, turn, "left" if left > right else "right").json

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(prefer_light, range(8)))
    report = Study(study.file).report()
    assert (report.voters, report.votes) == (8, 96)
    assert [row.method for row in report.ranking] == ["light", "mid", "dark"]
    assert (report.ranking[0].win_rate, report.ranking[2].win_rate) == (1, 0)


def test_a_trial_takes_one_vote_from_its_own_voter(study):
    app = study_app(Voting(study, 5))
    (client, turn), (stranger, _) = join(app), join(app)
    assert vote(stranger, turn).status_code == 409
    assert sides(stranger, turn)[0].status_code == 404
    assert vote(app.test_client(), turn).status_code == 400
    assert vote(client, turn, "both").status_code == 400
    assert vote(client, turn, headers={"Origin": "http://other.test"}).status_code == 403
    assert [vote(client, turn, choice).json["done"] for choice in ("left", "tie")] == [1, 1]
    assert vote(stranger, turn, None).status_code == 409
    assert [each.choice for each in study.votes()] == ["tie"]


def test_a_host_name_is_answered_only_where_it_was_asked_for(study):
    def status(app, host):
        return app.test_client().get("/", headers={"Host": host}).status_code

    shared = study_app(Voting(study, 5), "Lab.test")
    assert (status(shared, "lab.test:8751"), status(shared, "other.test:8751")) == (200, 403)
    assert status(study_app(Voting(study, 5)), "lab.test:8751") == 403


def test_two_studies_in_one_browser_keep_their_own_voters(study, tmp_path):
    first = study_app(Voting(study))
    client, turn = join(first)
    turn = vote(client, turn).json
    client.application = study_app(Voting(make_study(tmp_path / "other", {"a": ["x"], "b": ["x"]})))
    client.post("/api/voter?new", headers=OWN_PAGE)
    client.application = first
    assert client.post("/api/turn", headers=OWN_PAGE).json == turn


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("methods")
    make_dataset(root / "ours", size=(96, 64))
    make_dataset(root / "glass", ["tile"], size=(48, 48), grey=True)
    (root / "photos" / "tile").mkdir(parents=True)
    Image.new("RGB", (300, 200), "red").save(root / "photos" / "tile" / "0.jpg")
    return root


@pytest.fixture
def run(inputs, tmp_path, monkeypatch):
    """Run the command; `run.served` collects each app and its host in place of a server."""

    def run(*arguments):
        return CliRunner().invoke(main, ["study", "--file", str(tmp_path / "s.sqlite"), *arguments])

    run.served = []
    monkeypatch.chdir(inputs)
    monkeypatch.setattr(server, "serve", lambda app, host, *_: run.served.append((app, host)))
    return run


def test_nothing_but_content_tells_the_methods_apart(run, tmp_path):
    result = run("ours", "rival=glass", "--real", "photos", "--votes", "30")
    assert "only one method has them: bottle" in result.output
    [(app, host)] = run.served
    client, turn = join(app)
    looks, trials = set(), set()
    while turn["trial"]:
        assert set(turn) == {"trial", "category", "good_part", "previous", "done", "total"}
        trials.add(bytes.fromhex(turn["trial"]))
        for side in sides(client, turn, "good"):
            image = Image.open(io.BytesIO(side.data))
            coloured = np.ptp(np.array(image), axis=2).any()
            looks.add((str(side.headers), side.data[:54], image.size, coloured))
        turn = vote(client, turn).json
    assert [look[2:] for look in looks] == [((48, 32), False)]
    assert len(trials) == 30 and host == "127.0.0.1"
    ranking = json.loads(run("--json").stdout)["ranking"]
    assert {row["method"] for row in ranking if row["appearances"]} == {"ours", "rival", "real"}


def test_a_study_resumes_but_never_changes(run):
    run("ours", "glass", "--category", "tile", "--pictures", "2", "--votes", "10")
    client, turn = join(run.served[0][0])
    turn = vote(client, turn).json
    assert "1 votes so far" in run("ours", "./glass/", "--category", "tile").output
    assert run().exit_code == 0
    client.application = run.served[-1][0]
    assert client.post("/api/turn", headers=OWN_PAGE).json == turn and turn["total"] == 10
    assert "differs in: real, pictures" in run("ours", "glass", "--real", "photos", "--pictures", "3").output
    table = run("--report").output
    assert "100.0%" in table and "Thurstone-Mosteller" in table
    assert len(run.served) == 3
    assert all("asked for 20." in run(*more).output for more in (["--votes", "20"], []))


def test_the_good_part_is_a_good_photo_and_the_source_of_neither_picture(run, inputs):
    run("ours", "again=ours", "--category", "tile", "--votes", "20")
    good = np.stack([decoded(row["image"]) for row in rows(inputs / "ours", "normal").values()])
    client, turn = join(run.served[0][0])
    while turn["trial"]:
        shown = [decoded({"bytes": side.data}).astype(int) for side in sides(client, turn, "good")]
        left, right, part = (np.abs(good - picture).mean(axis=(1, 2, 3)) for picture in shown)
        assert part.min() < 5 and part.argmin() not in (left.argmin(), right.argmin())
        turn = vote(client, turn).json


def test_a_new_study_draws_no_sample_that_was_rejected_since_the_build(run, photos, out, tmp_path):
    mirage_ds.build(photos, out=out, count=3)
    Workspace(out).decide(next(iter(rows(out))), Decision(verdict="reject"))
    run(str(out), f"again={out}")
    assert len(Study(tmp_path / "s.sqlite").pools["out"]["cap"]) == 2


def test_a_study_of_format_0_goes_on_with_every_picture_vote_and_voter(run, tmp_path):
    def contents():
        with closing(sqlite3.connect(file)) as db:
            return [db.execute(f"SELECT * FROM {name}").fetchall() for name in ("pictures", "results")]

    with zipfile.ZipFile(Path(__file__).parents[1] / "stored" / "study-0.zip") as archive:
        frozen, report = archive.read("study.sqlite"), json.loads(archive.read("report.json"))
    file = tmp_path / "s.sqlite"
    file.write_bytes(frozen)
    pictures, results = contents()
    assert json.loads(run("--json").stdout)["ranking"] == [pytest.approx(row) for row in report["ranking"]]
    assert file.read_bytes() == frozen
    assert "6 votes so far. Each person is asked for 50." in run().output
    assert contents() == [pictures, results] and len(pictures) == 8
    run("--votes", "3")
    client = run.served[-1][0].test_client()
    client.set_cookie("mirage_voter", results[-1][2])
    client.post("/api/voter", headers=OWN_PAGE)
    turn = client.post("/api/turn", headers=OWN_PAGE).json
    assert (turn["done"], turn["good_part"]) == (2, False)
    assert [side.status_code for side in sides(client, turn, "good")] == [200, 200, 404]
    assert vote(client, turn).json["trial"] is None and contents()[1][:-1] == results


def test_a_study_of_a_newer_format_is_refused(run, tmp_path):
    with make_study(tmp_path / "s.sqlite", {"a": ["x"], "b": ["x"]}).connect() as db:
        db.execute("PRAGMA user_version = 99")
    assert "newer mirage-ds" in run().output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "There is no study"),
        (["ours", "glass", "--report"], "There is no study"),
        (["ours"], "two methods or more"),
        (["ours", "ours"], "Two datasets are called 'ours'"),
        (["real=ours", "--real", "photos"], "taken by --real"),
        (["ours", "glass", "--min-change-score", "0.99"], "passes the filters"),
        (["ours", "--real", "photos", "--category", "bottle"], "no defect photos of bottle"),
        (["ours", "glass", "--host", ""], "--host is empty"),
    ],
)
def test_a_study_that_cannot_start_says_why_and_leaves_no_file(run, tmp_path, arguments, message):
    result = run(*arguments)
    assert result.exit_code == 1 and message in result.output
    assert not list(tmp_path.iterdir())


def test_another_file_is_not_taken_for_a_study(run, tmp_path):
    (tmp_path / "s.sqlite").write_bytes(b"my notes")
    assert "Cannot use s.sqlite as a study" in run("ours", "glass").output
    assert (tmp_path / "s.sqlite").read_bytes() == b"my notes"
