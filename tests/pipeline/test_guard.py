"""What cost money or a person's time leaves a dataset only when the user says so."""

import json
import shutil
from collections import Counter

import pytest
from support.builds import accept, correct, decoded, reject, rows, save_photos

from mirage_ds import MirageError, build, load
from mirage_ds.store.workspace import Decision, Workspace


def published(out):
    return {file: file.read_bytes() for file in out.rglob("*") if file.is_file() and "work" not in file.parts}


@pytest.fixture
def refused(out, server):
    """Run a build that must stop, change nothing and send nothing, and return what it said."""

    def run(command, *arguments, **options):
        before, sent = published(out), len(server.log)
        with pytest.raises(MirageError) as error:
            command(*arguments, **options)
        assert published(out) == before and len(server.log) == sent
        return str(error.value)

    return run


def test_a_dataset_that_lost_its_work_folder_is_neither_painted_over_nor_bought_again(
    paid, refused, photos, out
):
    paid()
    shutil.rmtree(out / "work")
    for _ in range(2):
        assert "6 bought sample(s) would go" in refused(build, photos, out=out, count=6)
        assert "work/" in refused(paid) and "work/" in refused(paid, dry_run=True)
    assert build(photos, out=out, count=2, discard=True).manifest.samples == 2


def test_rejects_do_not_come_back_when_the_work_folder_is_lost(refused, photos, out):
    build(photos, out=out, count=4)
    reject(out, next(iter(rows(out))))
    build(photos, out=out)
    shutil.rmtree(out / "work")
    assert "1 rejected sample(s) would return" in refused(build, photos, out=out, count=4)


def test_missing_photos_are_named_and_discard_is_not_remembered(paid, refused, photos, out, tmp_path):
    paid(count=8)
    (photos / "0.png").rename(tmp_path / "0.png"), (photos / "1.png").rename(tmp_path / "1.png")
    assert "0.png, 1.png" in refused(paid, count=8)
    (tmp_path / "mirage.toml").write_text("discard = true", encoding="utf-8")
    assert "--discard" in refused(paid, count=8)
    paid(count=8, discard=True)
    assert {row["source_file"] for row in rows(out).values()} == {"2.png", "3.png"}
    (photos / "2.png").unlink()
    assert "2.png" in refused(paid, count=8)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "--seed"),
        ({"prompt": "A {name}."}, "--prompt"),
        ({"defects": None, "vlm": "gemini"}, "catalogue"),
    ],
)
def test_an_option_that_would_replace_bought_samples_is_refused(paid, refused, out, change, cause):
    paid()
    first = rows(out)
    assert cause in refused(paid, **change)
    build(out=out)
    assert rows(out) == first


def test_a_reworded_defect_or_forgotten_options_drop_nothing_unasked(paid, refused, photos, out, catalogue):
    paid()
    assert "6 bought" in refused(build, photos, out=out, defaults=True)
    catalogue.write_text(catalogue.read_text("utf-8").replace("round", "circular"), "utf-8")
    assert "3 bought" in refused(paid)


def test_a_recipes_count_does_not_silently_undo_a_larger_flag(paid, refused, out, tmp_path):
    recipe = tmp_path / "mirage.toml"
    recipe.write_text("count = 4", encoding="utf-8")
    paid(count=8)
    assert "--count" in refused(paid, count=None)
    paid(count=4)
    assert len(rows(out)) == 4


def test_a_restored_sample_and_its_reviewed_replacement_both_stay(paid, server, out):
    paid()
    first = set(rows(out))
    dropped = min(first)
    reject(out, dropped)
    paid()
    (replacement,) = set(rows(out)) - first
    correct(out, replacement, verdict="accept")
    for restoring in (Decision(), Decision(verdict="accept")):
        Workspace(out).decide(dropped, restoring)
        paid()
        assert set(rows(out)) == {*first, replacement} and len(server.log) == 7


def test_accepted_samples_stay_however_many_of_their_kind_are_rejected(paid, out):
    paid(count=12)
    spots = [name for name, row in rows(out).items() if row["defect_type"] == "dark spot"]
    reject(out, *spots[:4])
    paid(count=12)
    new = {name for name, row in rows(out).items() if row["defect_type"] == "dark spot"} - set(spots)
    accept(out, *new), reject(out, *spots[4:])
    paid(count=12)
    assert len(new) == 4 and new <= set(rows(out))
    assert set(Counter(row["defect_type"] for row in rows(out).values()).values()) == {6}


def test_a_lower_count_drops_unreviewed_samples_first_and_a_higher_one_gets_them_back(paid, server, out):
    paid(count=8)
    first = rows(out)
    last = sorted(first)[-2:]
    accept(out, *last)
    for _ in range(2):
        paid(count=3)
        assert len(rows(out)) == 3 and set(last) < set(rows(out))
    paid(count=8)
    assert rows(out).keys() == first.keys() and len(server.log) == 8


def test_a_looser_filter_pushes_no_sample_out(paid, out):
    paid()
    paid(max_area=max(row["mask_area"] for row in rows(out).values()) * 0.999)
    before = rows(out)
    paid(max_area=0.9)
    assert rows(out) == before


def test_an_accept_keeps_the_mask_that_was_seen(paid, out):
    paid(threshold=0.6)
    before = rows(out)
    seen, other, *_ = before
    accept(out, seen)
    paid(threshold=0.15, max_area=0.9)
    assert rows(out)[seen] == before[seen] | {"reviewed": True}
    assert rows(out)[other]["mask_area"] > before[other]["mask_area"]


def test_a_corrected_sample_stays_whatever_the_limits_say(paid, out):
    paid()
    paid(min_area=min(row["mask_area"] for row in rows(out).values()))
    smallest = min(rows(out).values(), key=lambda row: row["mask_area"])["id"]
    correct(out, smallest)
    assert paid().manifest.samples == 6 and rows(out)[smallest]["masker"] == "user-corrected"


def test_every_reader_applies_the_decisions_that_info_counts(paid, server, out, cli, tmp_path):
    paid()
    dropped, corrected, later, *_ = rows(out)
    reject(out, dropped)
    mask = correct(out, corrected)
    assert "decisions waiting: 2" in cli("info", out).output
    assert cli("export", out, "--format", "mvtec", "--out", "exported").exit_code == 0
    assert not list(tmp_path.glob(f"exported/**/*{dropped}*"))
    (exported,) = tmp_path.glob(f"exported/**/*{corrected}*mask.png")
    assert ((decoded({"bytes": exported.read_bytes()}) > 0) == mask).all()
    assert json.loads(cli("info", out, "--json").stdout)["waiting_decisions"] == 0
    reject(out, later)
    assert set(load(out)["id"]) == rows(out).keys() and len(rows(out)) == 4 and len(server.log) == 6


def test_another_product_of_the_same_name_is_refused_and_never_takes_the_licence(refused, tmp_path, out):
    first, second = (
        save_photos(tmp_path / "line1" / "photos"),
        save_photos(tmp_path / "line2" / "photos", (5, 6)),
    )
    build(first, out=out, count=2, licence="cc-by-4.0")
    assert "other photos" in refused(build, second, out=out)
    lineage = build(first, out=out).manifest.categories["photos"].making.lineage
    making = build(second, out=out, count=2, discard=True).manifest.categories["photos"].making
    assert making.licence is None and making.lineage != lineage


def test_going_to_the_painter_and_back_is_free(paid, refused, server, photos, out):
    paid(prompt="A {name}, {place}.", price=0.1)
    first = rows(out)
    build(photos, out=out, editor="procedural")
    assert rows(out).keys().isdisjoint(first)
    build(photos, out=out, editor="gemini")
    assert rows(out) == first and len(server.log) == 6
    accept(out, min(first))
    assert "1 accepted" in refused(build, photos, out=out, editor="procedural")


@pytest.mark.parametrize("leave", [lambda old, new: old.mkdir(), lambda old, new: shutil.copytree(new, old)])
def test_a_renamed_or_copied_source_is_known_by_its_photos(paid, server, photos, tmp_path, leave):
    paid()
    leave(photos, photos.rename(tmp_path / "nut"))
    assert list(paid(source=tmp_path / "nut").manifest.categories) == ["cap"] and len(server.log) == 6


@pytest.mark.parametrize("keeps_shards", [False, True])
@pytest.mark.parametrize("proposed", [False, True])
def test_a_backup_of_the_replies_alone_is_reused_whole(
    paid, server, photos, out, tmp_path, keeps_shards, proposed
):
    options = {"count": 12} | ({"defects": None} if proposed else {})
    server.script = ["ok", "ok", "unchanged"]
    paid(**options)
    first, sent = rows(out), len(server.log)
    (out / "work" / "replies").rename(tmp_path / "backup")
    shutil.rmtree(out / "work" if keeps_shards else out)
    shutil.copytree(tmp_path / "backup", out / "work" / "replies")
    save_photos(photos, range(4, 12))
    paid(**options)
    assert rows(out) == first and len(server.log) == sent


def test_a_full_disk_is_found_before_anything_is_bought(paid, server, monkeypatch, capsys):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=5_000_000))
    with pytest.raises(MirageError, match=r"needs about \S+ MB of space"):
        paid()
    assert not server.log
    paid(count=600, dry_run=True)
    assert "GB of disk space" in capsys.readouterr().err
