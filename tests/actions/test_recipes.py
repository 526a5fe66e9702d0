import tomllib
from pathlib import Path

import pytest
from support.builds import save_photos

from mirage_ds import MirageError, build
from mirage_ds.actions.recipes import resolve
from mirage_ds.files import shipped
from mirage_ds.sources.public_sets import MVTEC, MVTEC_CATEGORIES, VISA, VISA_CATEGORIES


def test_flags_win_and_paths_are_relative_to_the_recipe(tmp_path):
    (tmp_path / "line").mkdir()
    text = '\ufeffSource = "cap"\r\ncount = 7\r\nclip-rule = "off"\r\ncategory = "cap"\r\nmax_cost = 2\r\n'
    (tmp_path / "line" / "r.toml").write_bytes(text.encode())
    settings, approved = resolve("line/r.toml", {"count": 3})
    assert (settings.source, settings.count, settings.clip_rule) == (tmp_path / "line" / "cap", 3, "off")
    assert settings.category == ("cap",) and approved


def test_a_file_that_is_picked_up_cannot_publish_or_approve_spending():
    text = 'repo = "a/b"\npush = true\npublic = true\nreplace = true\nmax_cost = 99'
    Path("mirage.toml").write_text(text, encoding="utf-8")
    settings, approved = resolve(None, {})
    assert settings.repo == "a/b" and not (settings.push or settings.public or settings.replace or approved)
    settings, approved = resolve("mirage.toml", {})
    assert settings.push and settings.public and approved


@pytest.mark.parametrize(
    "line",
    [
        'editor = "evil:run"',
        'editor = "diffusers:evil"',
        'masker = "paper:a,evil.pt"',
        'base_url = "http://127.0.0.1:9"',
        "price = 0",
    ],
)
def test_a_file_that_is_picked_up_cannot_run_code_or_redirect_photos(photos, line):
    Path("evil.py").write_text("open('ran', 'w')", encoding="utf-8")
    Path("mirage.toml").write_text(line, encoding="utf-8")
    with pytest.raises(MirageError, match=r"--recipe mirage\.toml"):
        build(photos, count=1)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "categories", "terms"), [("mvtec", MVTEC_CATEGORIES, MVTEC), ("visa", VISA_CATEGORIES, VISA)]
)
def test_the_built_in_recipes_plan_the_papers_dataset(tmp_path, name, categories, terms):
    for category in categories:
        save_photos(tmp_path / "root" / category / "train" / "good", range(2))
    quote = build(tmp_path / "root", recipe=name, dry_run=True).quote
    assert (quote.requests, quote.worst_requests) == (500 * len(categories), 1000 * len(categories))
    recipe = tomllib.loads((shipped("builders") / f"{name}.toml").read_text(encoding="utf-8"))
    assert (recipe["licence"], recipe["credit"]) == (terms.licence, terms.credit)
    assert (recipe["clip"], recipe["clip_rule"]) == ("ViT-bigG-14/laion2b_s39b_b160k", "paper")
