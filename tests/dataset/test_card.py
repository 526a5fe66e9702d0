import ast
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from huggingface_hub import DatasetCard
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from support.datasets import make_dataset

import mirage_ds
from mirage_ds.cli import main
from mirage_ds.dataset.card import config_name, render_card, stamp
from mirage_ds.dataset.manifest import Benchmark, Manifest, Threshold, read_manifest

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    "<script>",
    "|",
    "```",
    "\n---\n",
    "[a](b)",
    "![",
    "*",
    "_",
    "~~",
    "{{ 7 }}",
    "\\",
    "'",
    "# ",
    "é",
    "&lt;",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("card")
    threshold = Threshold(value=0.42, masker="dinov2", rule="iou", references=6, labelled_by="user")
    make_dataset(
        folder, ["bottle"], clip=True, licence="cc-by-nc-sa-4.0", credit="Bergmann et al.", bits=12,
        threshold=threshold, defects_by="model-written", prompt="Add {defect}.", rejects={"unchanged": 3},
    )  # fmt: skip
    return make_dataset(folder, ["[red]own"], spent_usd=1.234)


@pytest.mark.parametrize(("rule", "said"), [("region", "It dropped the edits"), ("off", "dropped none")])
def test_the_card_says_whether_the_filter_dropped_edits(tmp_path, rule, said):
    make_dataset(tmp_path, ["bottle"], models={"clip": "siglip"}, settings={"clip_rule": rule})
    assert said in (tmp_path / "README.md").read_text("utf-8")


def test_the_card_says_what_the_dataset_is(folder):
    card = DatasetCard.load(folder / "README.md")
    for fact in [
        "synthetic",
        "| crack | 8 | A small crack. | all |",
        "0.235 (0.2 to 0.27)",
        "| bottle | cc-by-nc-sa-4.0 | Bergmann et al. |",
        "None stated",
        "editor **procedural**",
        "Prompt: Add {defect}.",
        "catalogue: model-written",
        "0.42 for dinov2",
        "4095 became 255",
        "unchanged 3",
        "(https://arxiv.org/abs/2603.13507)",
        "title         = {{MIRAGE}: Model-agnostic",
        "mirage-ds build photos",
    ]:
        assert fact in card.text
    assert card.data.license == ["cc-by-nc-sa-4.0", "unknown"]
    assert str(folder) not in card.content
    previews = re.findall(r"!\[.*\]\((.+)\)", card.text)
    assert len(previews) == 2
    top, bottom = np.split(np.asarray(Image.open(folder / previews[0]), int), 2)
    assert (top[..., 0] - top[..., 1]).max() < 120 < (bottom[..., 0] - bottom[..., 1]).max()


def test_no_licence_is_assumed(tmp_path):
    assert DatasetCard.load(make_dataset(tmp_path) / "README.md").data.license is None


def run_examples(folder, monkeypatch):
    monkeypatch.chdir(folder)
    names = {}
    exec(
        "".join(re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(encoding="utf-8"), re.S)),
        names,
    )
    return names


def test_the_examples_run_in_the_folder(folder, monkeypatch):
    names = run_examples(folder, monkeypatch)
    assert [len(names[name]) for name in ("samples", "chosen", "good", "train", "validation")] == [
        16,
        4,
        8,
        18,
        6,
    ]
    assert set(names["train"]["source_id"]).isdisjoint(names["validation"]["source_id"])
    for mask in (names["target"], names["sides"]["train"][0]["mask"]):
        assert np.unique(mask).tolist() == [0, 1]
    assert (names["pixels"].shape, names["class_names"]) == ((32, 48, 3), ["good", "defect"])


def test_the_examples_keep_grafts_with_their_donors(tmp_path, monkeypatch):
    make_dataset(tmp_path, ["cap"], count=45, photos=20, real=5, grafts=30, size=(8, 8))
    names = run_examples(tmp_path, monkeypatch)
    assert (len(names["real"]), len(names["train"]), len(names["validation"])) == (5, 52, 13)
    for rows in (names["train"], names["validation"]):
        assert {*rows["donor_id"], *rows["source_id"]} - {""} <= set(rows["id"])


@pytest.mark.parametrize(
    ("real", "title", "statement"),
    [
        (0, "Synthetic defects: cap", "in these images are synthetic"),
        (3, "Synthetic and real defects: cap", "real in 3 of these samples, and synthetic in 5"),
        (8, "Real defects: cap", "in these images are real"),
    ],
)
def test_real_defects_are_never_called_synthetic(tmp_path, real, title, statement):
    card = DatasetCard.load(make_dataset(tmp_path, ["cap"], real=real, models={}) / "README.md")
    assert card.data.pretty_name == title and statement in card.text
    assert ("synthetic" in card.content.lower(), "real-defects" in card.data.tags) == (real < 8, real > 0)


def test_what_categories_share_is_said_once(folder):
    category = read_manifest(folder).categories["bottle"]
    models = {"editor": "procedural", "editor licence": "apache-2.0"}
    category = category.model_copy(
        update={"making": category.making.model_copy(update={"models": models}), "normals": 40}
    )
    categories = {
        f"part{number}": category.model_copy(update={"config": f"part{number}"}) for number in range(27)
    }
    card = DatasetCard(render_card(Manifest(categories=categories)))
    assert (card.data.pretty_name, card.data.size_categories) == (
        "Synthetic defects in 27 categories",
        ["1K<n<10K"],
    )
    for fact in [
        "| crack | 108 | A small crack. | all |",
        "A small crack.",
        "Add {defect}.",
        "Bergmann",
        "is a program",
        "editor's model: **apache-2.0**",
        "apache-2.0",
    ]:
        assert card.text.count(fact) == 1


def test_a_card_in_earlier_words_is_written_again(tmp_path, monkeypatch):
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored" / "format-1.zip") as archive:
        archive.extractall(tmp_path)
    card = tmp_path / "README.md"
    assert "arxiv" not in card.read_text(encoding="utf-8")
    mirage_ds.build(out=tmp_path)
    assert card.read_text(encoding="utf-8") == render_card(read_manifest(tmp_path))
    before = stamp(read_manifest(tmp_path))
    monkeypatch.setattr("mirage_ds.dataset.card._source", lambda name: "other words")
    assert stamp(read_manifest(tmp_path)) != before


def card_with(folder, text):
    """A card with `text` wherever a user's or a model's words can appear."""
    category = read_manifest(folder).categories["bottle"]
    words = {
        "licence": text,
        "credit": text,
        "prompt": text,
        "defects_by": text,
        "models": {text: text, "editor licence": text},
    }
    making = category.making.model_copy(update=words | {"defects": ()})
    fields = {"making": making, "counts": {text: 1}, "config": config_name(text, [])}
    table = Benchmark(title=text, method=text, figures={text: {text: 1.0}})
    manifest = Manifest(categories={text: category.model_copy(update=fields)}, benchmarks=(table,))
    return DatasetCard(render_card(manifest))


def structure(tokens):
    return [(token.type, [child.type for child in token.children or []]) for token in tokens]


@pytest.fixture(scope="module")
def plain_structure(folder):
    return structure(MARKDOWN.parse(card_with(folder, "plain").text))


@example(pieces=PIECES)
@settings(max_examples=20)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6))
def test_no_text_changes_the_structure_of_the_card(folder, plain_structure, pieces):
    text = f"a{''.join(pieces)}z"
    card = card_with(folder, text)
    tokens = MARKDOWN.parse(card.text)

    assert structure(tokens) == plain_structure
    assert [config["config_name"] for config in card.data.configs] == ["all", config_name(text, []), "normal"]
    code = ast.parse(next(token.content for token in tokens if token.type == "fence"))
    assert text in [node.value for node in ast.walk(code) if isinstance(node, ast.Constant)]
    if text.isprintable():
        assert card.data.pretty_name == f"Synthetic defects: {text}"
        assert text in [child.content for token in tokens for child in token.children or []]


def test_info_shows_counts_rejects_and_money_and_names_as_text(folder):
    output = CliRunner(env={"COLUMNS": "150"}).invoke(main, ["info", str(folder)]).output
    for fact in ("[red]own", "crack 4, stain 4", "unchanged 3", "0.235 (0.2 to 0.27)", "16 kept", "$1.23"):
        assert fact in output


def test_info_shows_real_defects_region_scores_and_the_editors_licence(tmp_path):
    make_dataset(tmp_path, ["cap"], real=1, grafts=2, region=True, models={"editor licence": "apache-2.0"})
    output = CliRunner(env={"COLUMNS": "150"}).invoke(main, ["info", str(tmp_path)]).output
    for fact in (
        "Real defects: 1. Grafts: 2",
        "region_score",
        "0.5 (0.3 to 0.7)",
        "model: apache-2.0",
        "Models: none",
    ):
        assert fact in output


def test_info_as_json_loads_no_large_library(folder):
    command = [sys.executable, "-X", "importtime", "-m", "mirage_ds", "info", folder, "--json"]
    child = subprocess.run(command, capture_output=True, text=True, check=True)
    facts = json.loads(child.stdout)
    assert (facts["samples"], facts["rejects"], facts["spent_usd"]) == (16, {"unchanged": 3}, 1.234)
    loaded = {line.split()[-1] for line in child.stderr.splitlines()}
    assert "pydantic" in loaded
    assert not loaded & {"torch", "datasets", "transformers", "pyarrow", "cv2"}
