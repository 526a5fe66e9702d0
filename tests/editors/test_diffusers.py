import json
import shutil

import numpy as np
import pytest
import torch
from support.builds import photo, rows
from support.service_replies import paint_blob
from support.tiny_editors import BUILDERS, save_tiny_editor

from mirage_ds.editors import diffusers
from mirage_ds.editors.diffusers import HEADROOM, PIPELINES
from mirage_ds.editors.registry import load_editor, load_on_device
from mirage_ds.errors import MirageError
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import Request
from mirage_ds.sources.images import encode_png, read_image
from mirage_ds.store.workspace import Workspace


@pytest.fixture(scope="module")
def klein(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editors") / "klein"
    save_tiny_editor(folder, "klein")
    return folder


def request(size=(64, 64), repeat=0, prompt="a crack", **looks):
    return Request(prompt, (photo(0, size, **looks),), repeat)


@pytest.mark.parametrize(("name", "size"), list(zip(BUILDERS, [(1024, 1024), (832, 1248)] * 2, strict=True)))
def test_each_pipeline_sees_the_whole_photo_and_answers_in_its_size(name, size, tmp_path, monkeypatch):
    editor = load_on_device(save_tiny_editor(tmp_path, name), "cpu")
    pipeline, seen = editor._pipeline, []
    monkeypatch.setitem(PIPELINES, editor._kind, PIPELINES[editor._kind] | {"num_inference_steps": 2})
    encode = pipeline.vae.encode
    monkeypatch.setattr(pipeline.vae, "encode", lambda x: seen.append(x.shape[-2:]) or encode(x))
    pipeline.transformer.register_forward_hook(lambda *_: seen.append("step"))
    answer = editor.read(editor.send(request((size[0] // 8, size[1] // 8), grey=True)))
    assert read_image(answer.content).shape[:2] == seen[0] == size[::-1]
    # Distilled klein takes four steps, and Qwen's guidance runs each step twice.
    assert seen.count("step") == {"klein": 4, "kontext": 2}.get(name, 4)


def test_each_attempt_has_a_seed_of_its_own(klein):
    editor = load_on_device(f"diffusers:{klein}", "cpu")
    first, again, repeated = (editor.send(request(repeat=repeat)) for repeat in (0, 0, 1))
    assert first == again != repeated


def test_a_folder_is_named_after_its_weights_and_not_its_path(klein, tmp_path):
    specs = f"diffusers:{klein}", save_tiny_editor(tmp_path / "klein", "klein", seed=1)
    names = {load_editor(spec, Options()).name for spec in specs}
    assert len(names) == 2 and all(name.startswith("diffusers:local/klein@") for name in names)


def test_a_folder_cannot_stand_in_for_the_default_model(klein, tmp_path):
    shutil.copytree(klein, tmp_path / diffusers.DEFAULT_MODEL)
    editor = load_editor("diffusers", Options())
    assert editor.name == f"diffusers:{diffusers.DEFAULT_MODEL}"
    with pytest.raises(MirageError, match="cannot read"):
        editor.connect()


@pytest.mark.parametrize("kind", ["StableDiffusionImg2ImgPipeline", "FluxPipeline", ["pipeline", "Mine"]])
def test_a_repository_that_is_no_editor_is_refused_after_one_small_file(kind, tmp_path, monkeypatch):
    index, asked = tmp_path / "model_index.json", []
    index.write_text(json.dumps({"_class_name": kind}))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repo, name: asked.append(name) or index)
    with pytest.raises(MirageError, match=r"org/model holds .* not an image editor.*Flux2KleinPipeline"):
        load_on_device("diffusers:org/model", "cpu")
    assert asked == ["model_index.json"]


def test_a_folder_of_another_kind_of_model_is_refused(tmp_path):
    with pytest.raises(MirageError, match="holds no pipeline"):
        load_editor(f"diffusers:{tmp_path}", Options()).connect()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(diffusers, "find_spec", lambda name: None)
    with pytest.raises(MirageError, match=r"pip install .*diffusers"):
        load_editor("diffusers", Options()).connect()


@pytest.mark.parametrize("component", ["vae", "text_encoder"])
def test_pickled_weights_are_never_opened(component, klein, tmp_path, monkeypatch):
    folder, opened = shutil.copytree(klein, tmp_path / "model"), []
    (weights,) = (folder / component).glob("*.safetensors")
    weights.rename(
        weights.with_name("pytorch_model.bin" if weights.stem == "model" else f"{weights.stem}.bin")
    )
    monkeypatch.setattr(torch, "load", lambda *arguments, **_: opened.append(arguments))
    with pytest.raises(MirageError, match="cannot load"):
        load_on_device(f"diffusers:{folder}", "cpu")
    assert not opened


def test_a_models_own_code_is_never_run(klein, tmp_path):
    folder = shutil.copytree(klein, tmp_path / "model")
    (folder / "vae" / "diffusers.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(MirageError, match="cannot load"):
        load_on_device(f"diffusers:{folder}", "cpu")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("card", "licence"),
    [
        ("---\nlicense: apache-2.0\n---\n", "apache-2.0"),
        ("---\r\nlicense: other\r\nlicense_name: research-only\r\n---\r\n", "research-only"),
        ("# No metadata\n", "not stated"),
        (None, "not stated"),
    ],
)
def test_the_licence_is_the_one_on_the_models_card(card, licence, tmp_path):
    (tmp_path / "model_index.json").write_text('{"_class_name": "FluxKontextPipeline"}')
    if card:
        (tmp_path / "README.md").write_bytes(card.encode())
    assert load_editor(f"diffusers:{tmp_path}", Options()).licence() == licence


@pytest.fixture
def gpu(klein, monkeypatch):
    """Loads klein beside a simulated GPU with so many bytes to spare, and lists how it gets placed there."""
    from diffusers import Flux2KleinPipeline

    placed = []
    for method in ("to", "enable_model_cpu_offload", "enable_sequential_cpu_offload"):
        monkeypatch.setattr(
            Flux2KleinPipeline, method, lambda _, device, m=method: placed.append((m, device))
        )

    def load(spare, capability=8):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (HEADROOM + spare, 2 * HEADROOM))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (capability, 0))
        return load_on_device(f"diffusers:{klein}", "cuda:1"), placed

    return load


def test_a_model_is_offloaded_as_far_as_it_must_be(gpu):
    pipeline = gpu(HEADROOM)[0]._pipeline
    sizes = [
        2 * part.num_parameters() for part in (pipeline.text_encoder, pipeline.transformer, pipeline.vae)
    ]
    for spare, method in [
        (sum(sizes), "to"),
        (sum(sizes) - 1, "enable_model_cpu_offload"),
        (max(sizes) - 1, "enable_sequential_cpu_offload"),
    ]:
        assert gpu(spare)[1][-1] == (method, "cuda:1")


def test_a_gpu_without_bfloat16_gets_float16(gpu):
    dtypes = [gpu(2**30, capability)[0]._pipeline.transformer.dtype for capability in (7, 8)]
    assert dtypes == [torch.float16, torch.bfloat16]


def test_running_out_of_memory_offloads_further_and_at_last_says_so(gpu, monkeypatch):
    editor, placed = gpu(HEADROOM)

    def exhausted(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(editor._pipeline.vae, "encode", exhausted)
    with pytest.raises(MirageError, match="out of memory on cuda:1"):
        editor.send(request())
    assert [method for method, _ in placed] == [
        "to",
        "enable_model_cpu_offload",
        "enable_sequential_cpu_offload",
    ]


def test_every_size_survives_the_pipelines_own_rounding():
    from diffusers.pipelines.flux.pipeline_flux_kontext import PREFERRED_KONTEXT_RESOLUTIONS
    from diffusers.pipelines.qwenimage.pipeline_qwenimage_edit import calculate_dimensions

    for size in diffusers.DiffusersEditor.sizes:
        assert size in PREFERRED_KONTEXT_RESOLUTIONS and np.prod(size) <= 1024**2
        assert calculate_dimensions(1024**2, size[0] / size[1])[:2] == size


def test_a_build_stores_the_edits_and_its_card_names_the_licence(klein, paid, out, tmp_path, monkeypatch):
    """The tiny model draws only noise, so a spot on the photo takes the place of its picture."""
    edit, edits = diffusers.DiffusersEditor._edit, []

    def spotted(editor, request):
        edits.append(edit(editor, request))
        return encode_png(paint_blob(request.images[0], np.random.default_rng(0))[0])

    monkeypatch.setattr(diffusers.DiffusersEditor, "_edit", spotted)
    shutil.copytree(klein, tmp_path / "klein")
    built = paid(editor="diffusers:klein", count=2, max_cost=None).manifest
    assert built.categories["cap"].making.models["editor licence"] == "apache-2.0" and built.spent_usd == 0
    card = (out / "README.md").read_text(encoding="utf-8")
    assert "apache-2.0" in card and str(tmp_path) not in card + built.model_dump_json()
    before = rows(out)
    for result in out.glob("work/results/*/*.json"):
        result.unlink()
    monkeypatch.chdir(out)
    paid(editor=None, count=2, min_area=0.001, max_cost=None)
    assert rows(out) == before and len(set(edits)) == len(edits) == 2


def test_a_build_refuses_a_model_before_it_reads_a_photo(paid, out, tmp_path):
    with pytest.raises(MirageError, match="not an image editor"):
        paid(editor=f"diffusers:{tmp_path}")
    assert not Workspace(out).picture_files()
