import shutil
from pathlib import Path

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from support.clip_model import save_tiny_clip

from mirage_ds.errors import MirageError
from mirage_ds.filters import clip
from mirage_ds.filters.clip import Candidate, clip_prompts, failed_condition, load_scorer
from mirage_ds.legacy.states import FORMAT_1_CLIP
from mirage_ds.types import Reason, Similarities


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_clip(tmp_path_factory.mktemp("clip") / "tiny")


@pytest.fixture(scope="module")
def scorer(folder):
    return load_scorer(folder, "cpu")


def picture(seed, shape=(40, 40, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def candidate(seed, source=0):
    return Candidate(picture(source), picture(seed), "bottle", "crack", np.tri(40, dtype=bool))


def test_scores_are_open_clips_own_cosines(folder, scorer):
    model, _, transform = open_clip.create_model_and_transforms(f"local-dir:{folder}")
    item = candidate(1)
    with torch.no_grad():
        pictures = torch.stack([transform(Image.fromarray(p)) for p in (item.image, item.source)])
        images = model.eval().encode_image(pictures, normalize=True)
        texts = model.encode_text(open_clip.tokenize(list(clip_prompts("bottle", "crack"))), normalize=True)
    scores = list(scorer.score([item])[0].values())
    assert scores == pytest.approx((images @ texts.T).flatten().tolist(), abs=1e-5)


def test_a_change_at_the_edge_of_a_wide_grey_photo_is_seen(scorer):
    source = picture(0, (40, 160))
    edited = source.copy()
    edited[:, :20] = 0
    changed, same = scorer.score([Candidate(source, image, "tile", "stain") for image in (edited, source)])
    assert changed["edited_defect"] != changed["source_defect"]
    assert same["edited_defect"] == same["source_defect"]


def test_a_score_does_not_depend_on_its_batch(folder, scorer):
    items = [candidate(seed, source=seed % 2) for seed in range(2, 7)]
    assert scorer.score(items)[3] == load_scorer(folder, "cpu").score([items[3]])[0]
    assert scorer.score_parts(items)[3] == scorer.score_parts([items[3]])[0]
    assert scorer.score([]) == []


def test_a_score_does_not_depend_on_the_number_of_threads(folder):
    threads, found = torch.get_num_threads(), []
    try:
        for count in (1, 2, 3):
            torch.set_num_threads(count)
            fresh, items = load_scorer(folder, "cpu"), [candidate(seed) for seed in range(4)]
            found.append((fresh.score(items), fresh.score_parts(items)))
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(threads)
    assert found[0] == found[1] == found[2]


def test_batches_as_on_an_accelerator_give_the_same_scores(scorer, monkeypatch):
    items = [candidate(seed, source=seed % 2) for seed in range(10, 15)]
    alone = [list(found.values()) for found in scorer.score(items)]
    monkeypatch.setattr(scorer._model, "_batch", 2)
    assert np.allclose([list(found.values()) for found in scorer.score(items)], alone, atol=1e-5)


def test_texts_and_sources_are_embedded_once_in_a_bounded_cache(scorer, monkeypatch):
    scorer.score([candidate(1)])
    calls, encode = [], scorer._model._embed_pictures
    monkeypatch.setattr(scorer._model, "_embed_pictures", lambda images: calls.append(1) or encode(images))
    monkeypatch.setattr(scorer._model, "_embed_prompt", None)
    scorer.score([candidate(2), candidate(3)])
    assert len(calls) == 2
    monkeypatch.setattr(clip, "CACHED_SOURCES", 3)
    assert len(scorer.score([candidate(1, source=seed) for seed in range(20, 26)])) == 6
    assert len(scorer._sources) == 3


def test_the_text_tower_runs_only_for_a_prompt_that_this_machine_has_not_seen(folder, scorer):
    expected = scorer.score([candidate(1)]), scorer.score_parts([candidate(1)])
    again = load_scorer(folder, "cpu")
    assert (again.score([candidate(1)]), again.score_parts([candidate(1)])) == expected
    assert "_tokenizer" not in vars(again._model)
    again.score([Candidate(picture(0), picture(1), "bottle", "a new defect")])
    assert "_tokenizer" in vars(again._model)


def test_stored_prompts_that_are_cut_short_or_of_other_weights_are_not_used(folder, scorer, tmp_path):
    expected = scorer.score([candidate(1)])
    for index, file in enumerate(scorer._model._stored.iterdir()):
        file.write_bytes(file.read_bytes()[: 70 * (index % 3)])
    assert load_scorer(folder, "cpu").score([candidate(1)]) == expected
    other = load_scorer(save_tiny_clip(tmp_path / "tiny", seed=1), "cpu")
    assert not np.array_equal(other._model.prompts(["a crack"]), scorer._model.prompts(["a crack"]))


def test_a_pickled_half_precision_checkpoint_loads_too(folder, scorer, tmp_path):
    weights = load_file(Path(folder) / "open_clip_model.safetensors")
    torch.save(
        {name: each.half() for name, each in weights.items()}, tmp_path / "open_clip_pytorch_model.bin"
    )
    shutil.copy(Path(folder) / "open_clip_config.json", tmp_path)
    item = Candidate(picture(0), picture(1), "cup", "dent")
    assert load_scorer(str(tmp_path), "cpu").score([item])[0] == pytest.approx(
        scorer.score([item])[0], abs=0.01
    )


def test_a_long_category_cannot_push_the_defect_out_of_the_prompt():
    crack, stain = (open_clip.tokenize(clip_prompts("part " * 100, name)[0]) for name in ("crack", "stain"))
    assert not torch.equal(crack, stain)


def test_a_local_models_name_tells_its_weights_and_no_path(scorer, tmp_path):
    other = load_scorer(save_tiny_clip(tmp_path / "tiny", seed=1), "cpu")
    assert scorer.name.startswith("local:tiny@") and other.name.startswith("local:tiny@")
    assert scorer.name != other.name


@pytest.mark.parametrize("lacking", ["", "token_embedding", "visual.proj"])
def test_a_folder_without_all_weights_is_never_a_random_model(folder, lacking, tmp_path):
    shutil.copy(Path(folder) / "open_clip_config.json", tmp_path)
    weights = load_file(Path(folder) / "open_clip_model.safetensors")
    if rest := {name: each for name, each in weights.items() if not name.startswith(lacking)}:
        save_file(rest, tmp_path / "open_clip_model.safetensors")
    with pytest.raises(MirageError, match="--clip none"):
        load_scorer(str(tmp_path), "cpu")


@pytest.mark.parametrize(
    "spec", ["ViT-B-32", "ViT-B-32/opnai", "no/such/folder", "hf-hub:nobody/nothing", ""]
)
def test_a_model_that_cannot_load_is_named(spec):
    with pytest.raises(MirageError, match=f"CLIP model {spec}.*--clip none"):
        load_scorer(spec, "cpu")


@pytest.mark.parametrize("spec", [FORMAT_1_CLIP, "ViT-bigG-14/laion2b_s39b_b160k"])
def test_open_clip_knows_the_named_models(spec):
    assert open_clip.get_pretrained_cfg(*spec.split("/"))["hf_hub"]


@pytest.mark.parametrize(
    ("source_normal", "edited_normal", "source_defect", "paper", "lenient"),
    [
        (0.2, 0.2, 0.2, None, None),
        (0.3, 0.3, 0.3, None, None),
        (0.4, 0.2, 0.2, Reason.CLIP_C1, None),
        (0.2, 0.4, 0.4, Reason.CLIP_C2, None),
        (0.2, 0.2, 0.4, Reason.CLIP_C3, None),
        (0.4, 0.4, 0.4, Reason.CLIP_C1, Reason.CLIP_C1),
    ],
)
def test_the_three_rules(source_normal, edited_normal, source_defect, paper, lenient):
    found = Similarities(
        edited_defect=0.3,
        source_normal=source_normal,
        edited_normal=edited_normal,
        source_defect=source_defect,
    )
    assert [failed_condition(found, rule) for rule in ("paper", "lenient", "off")] == [paper, lenient, None]
