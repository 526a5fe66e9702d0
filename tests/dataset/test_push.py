import os
import re
import subprocess
import sys
import time
from types import SimpleNamespace

import datasets
import httpx2
import huggingface_hub
import pytest
from click.testing import CliRunner
from huggingface_hub.utils import _http
from support.datasets import make_dataset
from support.hub import READ_TOKEN, TOKEN, Answer

import mirage_ds
from mirage_ds import MirageError
from mirage_ds.cli import main
from mirage_ds.dataset import hub_timeouts
from mirage_ds.dataset.manifest import read_manifest
from mirage_ds.dataset.push import check_push, push
from mirage_ds.dataset.stored import hub_errors
from mirage_ds.dataset.writing import write_dataset

REPO = "mirage/mvtec-synth"
# The Hub's own client causes it.
pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=:DeprecationWarning")


@pytest.fixture
def folder(tmp_path):
    return make_dataset(tmp_path / "ds", clip=True)


def lineages(folder):
    return {name: category.making.lineage for name, category in read_manifest(folder).categories.items()}


def test_one_private_commit_holds_the_dataset_and_nothing_else(hub, folder):
    (folder / ".env").write_text("KEY=secret")
    (folder / "data" / "bottle" / "notes.parquet").write_text("mine")
    assert push(folder, REPO) == f"{hub.url}/datasets/{REPO}"
    repo = hub.repos[REPO]
    assert repo.private
    assert len(repo.commits) == 1
    assert set(repo.commits[0].added) == {"README.md", "mirage.json", *read_manifest(folder).files}
    everything = b"".join(repo.files.values())
    assert not any(secret.encode() in everything for secret in (TOKEN, str(folder.parent), "work/"))


def test_plain_datasets_and_the_cards_examples_load_what_was_pushed(hub, folder):
    push(folder, REPO)
    assert datasets.load_dataset(REPO)["train"].num_rows == 16
    names = {}
    exec(
        "".join(re.findall(r"```python\n(.*?)```", hub.repos[REPO].files["README.md"].decode(), re.S)), names
    )
    assert names["path"] == REPO
    assert (len(names["chosen"]), len(names["good"]), names["first"]["image"].size) == (4, 8, (48, 32))


@pytest.mark.parametrize("streaming", [False, True])
def test_load_fetches_only_the_category_asked_for(hub, folder, streaming):
    push(folder, REPO)
    rows = list(mirage_ds.load(REPO, category="tile", min_clip_score=0.26, streaming=streaming))
    assert sorted((row["category"], row["clip_score"]) for row in rows) == [("tile", 0.26), ("tile", 0.27)]
    assert hub.downloads() == {"mirage.json", read_manifest(folder).categories["tile"].shards[0].path}


def test_load_sees_each_new_push(hub, folder):
    for count in (8, 10):
        push(make_dataset(folder, count=count), REPO)
        assert len(mirage_ds.load(REPO)) == 2 * count


def test_info_reads_only_the_manifest(hub, folder):
    push(folder, REPO)
    assert "16 kept" in CliRunner().invoke(main, ["info", REPO]).output
    assert hub.downloads() == {"mirage.json"}


def test_a_name_that_is_nowhere_and_a_foreign_dataset_are_explained(hub):
    with pytest.raises(MirageError, match=r"not a folder here.*no such repository"):
        mirage_ds.load("out/missing")
    hub.create("other/table", {"train.csv": b"a\n1\n"})
    with pytest.raises(MirageError, match=r"mirage\.json"):
        mirage_ds.load("other/table")


def test_a_second_push_sends_what_changed_and_deletes_only_stale_files(hub, folder):
    push(folder, REPO)
    repo, before = hub.repos[REPO], set(read_manifest(folder).files)
    push(folder, REPO)
    assert len(repo.commits) == 1
    repo.commit({"paper.pdf": b"theirs", "data/bottle/notes.parquet": b"theirs"})
    push(make_dataset(folder, ["bottle"], count=12, clip=True), REPO)
    after = set(read_manifest(folder).files)
    assert set(repo.commits[-1].added) == {"README.md", "mirage.json", *(after - before)}
    assert set(repo.commits[-1].deleted) == before - after != set()
    assert not any("tile" in name or "normal" in name for name in repo.commits[-1].added)
    assert {"paper.pdf", "data/bottle/notes.parquet"} < repo.files.keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"categories": ["bottle"]}, "would drop tile"), ({"seed": 1}, "different build of bottle, tile")],
)
def test_dropping_or_overwriting_needs_replace(hub, folder, tmp_path, options, message):
    push(folder, REPO)
    other = make_dataset(tmp_path / "other", **options)
    with pytest.raises(MirageError, match=message):
        check_push(REPO, public=False, lineages=lineages(other))
    with pytest.raises(MirageError, match=message):
        push(other, REPO)
    assert len(hub.repos[REPO].commits) == 1
    check_push(REPO, public=False, replace=True, lineages=lineages(other))
    push(other, REPO, replace=True)
    assert set(hub.repos[REPO].files) == {
        ".gitattributes",
        "README.md",
        "mirage.json",
        *read_manifest(other).files,
    }


def test_emptying_a_published_category_counts_as_dropping_it(hub, folder):
    push(folder, REPO)
    with pytest.raises(MirageError, match="would drop tile"):
        push(make_dataset(folder, ["tile"], count=0), REPO)


@pytest.mark.parametrize(
    "files", [{"data/train.parquet": b"x"}, {"README.md": b"# My cats\n"}, {"mirage.json": b"{"}]
)
def test_someone_elses_dataset_needs_replace(hub, folder, files):
    repo = hub.create(REPO, files)
    for attempt in (lambda: check_push(REPO, public=False), lambda: push(folder, REPO)):
        with pytest.raises(MirageError, match="--replace"):
            attempt()
    push(folder, REPO, replace=True)
    assert [commit.deleted for commit in repo.commits] == [[]]


def test_a_repository_fresh_from_the_site_is_free(hub, folder):
    repo = hub.create(REPO, {"README.md": b"---\nlicense: mit\n---\n", "LICENSE": b"MIT"})
    push(folder, "mvtec-synth")
    assert len(repo.commits) == 1


def test_a_public_repository_needs_public_even_with_replace(hub, folder):
    repo = hub.create(REPO, private=False)
    with pytest.raises(MirageError, match="is public"):
        check_push(REPO, public=False, replace=True)
    with pytest.raises(MirageError, match="is public"):
        push(folder, REPO, replace=True)
    assert not hub.blobs
    push(folder, REPO, public=True)
    assert len(repo.commits) == 1


def test_a_private_repository_turns_public_only_after_the_commit(hub, folder):
    def fail():
        raise Answer(500)

    repo, hub.before_commit = hub.create(REPO), fail
    with pytest.raises(MirageError, match="answered 500"):
        push(folder, REPO, public=True)
    assert repo.private
    hub.before_commit = None
    push(folder, REPO, public=True)
    assert not repo.private


def test_a_push_that_another_overtook_changes_nothing(hub, folder):
    repo = hub.create(REPO)
    hub.before_commit = lambda: repo.commit({"mirage.json": b"theirs"})
    with pytest.raises(MirageError, match="changed meanwhile"):
        push(folder, REPO)
    assert repo.files["mirage.json"] == b"theirs"


@pytest.mark.parametrize(
    ("repo", "token", "message"),
    [
        (REPO, "", "needs a Hugging Face token"),
        (REPO, "hf_wrong", "Log in again"),
        (REPO, READ_TOKEN, "may not create.*token that can write"),
        ("mirage/mine", READ_TOKEN, "may not write"),
        ("acme/new", TOKEN, "--repo mirage/new"),
        ("acme/theirs", TOKEN, "may not write"),
        ("a/b/c", TOKEN, "namespace/repo_name"),
    ],
)
def test_the_check_names_what_is_wrong(hub, monkeypatch, repo, token, message):
    hub.create("acme/theirs"), hub.create("mirage/mine")
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(MirageError, match=message):
        check_push(repo, public=False, lineages={})


def test_only_the_check_before_a_build_creates_the_repository_and_keeps_it_private(hub, folder):
    check_push(REPO, public=True)
    assert not hub.repos
    check_push(REPO, public=True, lineages=lineages(folder))
    assert hub.repos[REPO].private and not hub.repos[REPO].commits
    push(folder, REPO, public=True)
    assert not hub.repos[REPO].private


def test_a_token_that_cannot_write_is_found_before_any_money_is_spent(paid, server, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", READ_TOKEN)
    with pytest.raises(MirageError, match="token that can write"):
        paid(push=True, repo=REPO)
    assert not server.log and not hub.repos


def test_a_mistyped_licence_is_found_before_any_money_is_spent(paid, server):
    with pytest.raises(MirageError, match=r"Did you mean --licence apache-2\.0"):
        paid(licence="Apache")
    assert not server.log


@pytest.fixture
def impatient(monkeypatch):
    """Short time-outs, and short pauses between the tries of the Hub's client."""
    monkeypatch.setattr(hub_timeouts, "SILENCE", 1.5)
    monkeypatch.setattr(_http, "time", SimpleNamespace(sleep=lambda seconds: None))
    yield
    huggingface_hub.close_session()


@pytest.mark.parametrize("silent", ["whoami", f"datasets/{REPO}$", "^/upload/", "/commit/"])
def test_a_silent_hub_ends_a_push(hub, folder, impatient, silent, monkeypatch):
    monkeypatch.setitem(_http._http_backoff_base.__kwdefaults__, "max_retries", 0)
    hub.silent = silent
    with pytest.raises(MirageError, match="does not answer"):
        push(folder, REPO)
    assert not any(repo.commits for repo in hub.repos.values())


@pytest.mark.parametrize("look_up", [0.1, 10**9])
def test_a_silent_hub_ends_a_load(hub, impatient, monkeypatch, look_up):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", look_up)
    monkeypatch.setattr(hub_timeouts, "SILENCE", 0.2)
    hub.silent = "."
    with pytest.raises(MirageError, match="does not answer"):
        mirage_ds.load(REPO)


def test_a_look_up_time_out_of_years_is_harmless(folder, hub, monkeypatch):
    push(folder, REPO)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    huggingface_hub.close_session()
    assert next(iter(mirage_ds.load(REPO, streaming=True)))
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", str(10**9))
    script = "import mirage_ds, huggingface_hub.constants as hub; print(hub.HF_HUB_ETAG_TIMEOUT)"
    assert 1000 * int(subprocess.check_output([sys.executable, "-c", script])) < 2**31


def test_the_time_out_outlasts_a_session_that_the_client_replaces(hub, impatient):
    hub.silent = "."
    with pytest.raises(MirageError, match="does not answer"), hub_errors("Failed"):
        huggingface_hub.close_session()
        time.sleep(1)
        huggingface_hub.whoami()


def test_a_stream_is_bounded_after_load_has_returned_and_other_requests_are_left_alone(hub, impatient):
    with hub_errors("Failed"):
        hub.silent = "tree"
    session = huggingface_hub.get_session()
    with pytest.raises(httpx2.ReadTimeout):
        list(huggingface_hub.HfApi().list_repo_tree(REPO, repo_type="dataset"))
    assert session.get(f"{hub.url}/api/whoami-v2").request.extensions["timeout"]["read"] is None


def test_an_upload_may_take_longer_than_the_time_out(hub, impatient, tmp_path):
    hub.seconds_a_mib, began = 0.05, time.monotonic()
    (tmp_path / "large").write_bytes(bytes(40 << 20))
    hub.create(REPO)
    with hub_errors("Failed"):
        huggingface_hub.HfApi().upload_file(
            path_or_fileobj=tmp_path / "large", path_in_repo="a.parquet", repo_id=REPO, repo_type="dataset"
        )
    assert time.monotonic() - began > hub_timeouts.SILENCE
    assert [method for method, _ in hub.requests].count("PUT") == 1


def test_offline_is_explained(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    with pytest.raises(MirageError, match="HF_HUB_OFFLINE"):
        check_push(REPO, public=False)


def test_an_empty_or_incomplete_dataset_is_refused_before_any_request(hub, folder, tmp_path):
    with pytest.raises(MirageError, match="no defect samples"):
        push(make_dataset(tmp_path / "empty", count=0), REPO)
    (folder / read_manifest(folder).files[0]).unlink()
    with pytest.raises(MirageError, match="is missing"):
        push(folder, REPO)
    assert not hub.requests


def test_a_child_process_pushes_and_loads_where_torch_cannot_be_imported(hub, folder):
    script = f"""
from importlib.machinery import PathFinder
find, absent = PathFinder.find_spec, ("torch", "torchvision", "transformers", "cv2")
PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
import mirage_ds
from mirage_ds.dataset.push import push
push({str(folder)!r}, {REPO!r})
for streaming in (False, True):
    sides = mirage_ds.split(mirage_ds.load({REPO!r}, with_normals=True, streaming=streaming))
    print(sum(row["image"].size == (48, 32) for side in sides.values() for row in side))
"""
    child = subprocess.run([sys.executable, "-c", script], env=os.environ | hub.env, capture_output=True)
    assert child.stdout.split() == [b"24", b"24"], child.stderr.decode()


def test_a_persons_text_in_the_card_is_kept_or_stops_the_push(hub, folder, tmp_path):
    push(folder, REPO)
    repo, grown = hub.repos[REPO], make_dataset(tmp_path / "grown")
    card = repo.files["README.md"]
    repo.commit({"README.md": card + b"Ask the quality team first."})
    push(grown, REPO)
    assert repo.commits[-1].title.startswith("Publish") and b"Ask the quality team" in repo.files["README.md"]
    repo.commit({"README.md": repo.files["README.md"].replace(b"\n# ", b"\n# Our own ", 1)})
    with pytest.raises(MirageError, match="edited the card"):
        push(folder, REPO)
    push(folder, REPO, replace=True)
    assert b"Our own" not in repo.files["README.md"] and b"Ask the quality team" in repo.files["README.md"]


def test_going_public_opens_no_history_that_holds_a_removed_category(hub, folder):
    push(folder, REPO)
    repo, gone = hub.repos[REPO], min(lineages(folder))
    write_dataset(folder, {}, 0, without=[gone])
    push(folder, REPO, removed=[gone])
    with pytest.raises(MirageError, match=f"history of {REPO} holds {gone}"):
        push(folder, REPO, public=True)
    assert repo.private
    push(folder, REPO, public=True, replace=True)
    assert not repo.private and not any(gone in name for commit in repo.history for name in commit.files)
