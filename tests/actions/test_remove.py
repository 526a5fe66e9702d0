import pytest
from support.builds import accept, correct, rows, save_photos

from mirage_ds import MirageError, build, load
from mirage_ds.store.workspace import Workspace


def test_a_removed_category_leaves_the_hub_and_stays_away_until_undone(paid, server, out, tmp_path, hub, cli):
    for name, seeds in (("cap", range(4)), ("nut", range(4, 8))):
        save_photos(tmp_path / "parts" / name, seeds)
    options = {"source": tmp_path / "parts", "count": 2, "repo": "mirage/parts", "push": True}
    paid(**options)
    first = rows(out)
    assert "Did you mean 'nut'" in cli("remove", out, "--category", "nuts").output
    assert cli("remove", out, "--category", "nut").exit_code == 0 and not list(out.glob("*/nut/*.parquet"))
    assert list(paid(**options).manifest.categories) == ["cap"]
    assert set(load("mirage/parts")["category"]) == {"cap"}
    assert not any("nut" in name for name in hub.repos["mirage/parts"].files)
    cli("remove", out, "--category", "nut", "--undo")
    paid(**options)
    assert rows(out) == first and len(server.log) == 4


def test_a_removed_defect_type_stays_away_at_any_count(paid, server, out, cli):
    paid()
    accept(out, *rows(out))
    assert cli("remove", out, "--category", "cap", "--defect-type", "dark spot").exit_code == 0
    assert len(rows(out)) == 3 and len(server.log) == 6
    built = paid(count=10)
    assert built.manifest.categories["cap"].counts == {"rim chip": 10} and not built.shortfall
    assert "dark spot" not in (out / "README.md").read_text(encoding="utf-8")
    assert "last defect type" in cli("remove", out, "--category", "cap", "--defect-type", "rim chip").output


def test_clean_frees_what_nothing_uses_and_costs_no_sample_and_no_request(paid, server, out, cli):
    paid(threshold=0.3)
    correct(out, min(rows(out)))
    loose = rows(out)
    paid(threshold=0.6)
    tight = rows(out)
    assert "Freed 0" not in cli("clean", out).output and "Freed 0" in cli("clean", out).output
    used = set().union(*(outcome.pictures for outcome in Workspace(out).outcomes()))
    spare = {file.stem for file in out.glob("work/pictures/*/*")} - used
    # Besides, each edit has a mask of where it has data, and those are all alike here.
    assert len(spare) == 1 and all(map(Workspace(out).has, used)) and rows(out) == tight
    paid(threshold=0.3)
    assert rows(out)[max(loose)] == loose[max(loose)] and len(server.log) == 6


def test_clean_frees_the_paintings_of_another_seed(photos, out, cli):
    build(photos, out=out, count=5)
    build(photos, out=out, seed=1)
    cli("clean", out)
    assert len(list(out.glob("work/pictures/*/*"))) == 4 + 2 * 5


def test_an_undone_removal_protects_samples_as_before_even_after_clean(paid, server, photos, out, cli):
    paid(count=3)
    correct(out, min(rows(out)))
    paid(count=3)
    before = rows(out)
    for name in {row["source_file"] for row in before.values()}:
        (photos / name).unlink()
    cli("remove", out, "--category", "cap")
    cli("clean", out)
    assert "Brought back" in cli("remove", out, "--category", "cap", "--undo").output and rows(out) == before
    with pytest.raises(MirageError, match="SOURCE no longer gives"):
        paid(count=3)
    assert rows(out) == before and len(server.log) == 3


def test_a_defect_type_comes_back_with_its_accepted_samples(paid, server, out, cli):
    paid()
    spots = {name for name, row in rows(out).items() if row["defect_type"] == "dark spot"}
    accept(out, min(spots))
    cli("remove", out, "--category", "cap", "--defect-type", "dark spot")
    paid()
    bought = len(server.log)
    cli("remove", out, "--category", "cap", "--defect-type", "dark spot", "--undo")
    paid()
    assert spots <= rows(out).keys() and rows(out)[min(spots)]["reviewed"] and len(server.log) == bought


@pytest.mark.parametrize("detour", [{"editor": "procedural"}, {"editor": "perlin", "count": 9}])
def test_going_back_to_an_editor_is_free_whatever_was_tried_meanwhile(paid, server, photos, out, detour):
    paid()
    before = rows(out)
    build(photos, out=out, seed=1, **detour)
    build(photos, out=out, editor="cutpaste", max_area=0.3)
    build(photos, out=out, editor="gemini", max_cost=20)
    assert rows(out) == before and len(server.log) == 6
