"""An open instruction-editing model on the user's own devices, through diffusers."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
from PIL import Image

from mirage_ds.console import console
from mirage_ds.editors.framing import nearest_size
from mirage_ds.errors import MirageError
from mirage_ds.files import digest
from mirage_ds.providers.faults import brief
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import Answer, Request
from mirage_ds.sources.images import encode_png
from mirage_ds.types import Place

DEFAULT_MODEL = "black-forest-labs/FLUX.2-klein-4B"
# A list, since image-to-image pipelines take the same arguments and follow no instruction.
PIPELINES: dict[str, dict[str, object]] = {
    "Flux2KleinPipeline": {},
    "FluxKontextPipeline": {"guidance_scale": 2.5},
    # Qwen uses no guidance unless it has a negative prompt.
    "QwenImageEditPipeline": {"negative_prompt": " "},
    "QwenImageEditPlusPipeline": {"negative_prompt": " "},
}
DISTILLED = {"num_inference_steps": 4, "guidance_scale": 1.0}
HEADROOM = 4 * 2**30
"""Bytes of a GPU's memory that the weights must leave free, for activations, the masker and the filter."""


class Fit(IntEnum):
    """How much of a model is on the GPU at a time. The rest waits in the host's memory."""

    LAYER = 0
    COMPONENT = 1
    WHOLE = 2


class DiffusersEditor:
    runs_on = Place.DEVICE
    destination = "this machine"
    estimate = ceiling = 0.0
    # The only sizes that none of the pipelines crops, stretches or rounds.
    sizes: tuple[tuple[int, int], ...] = ((1024, 1024), (832, 1248), (1248, 832))

    def __init__(self, model: str, options: Options) -> None:
        self._model, folder = model or DEFAULT_MODEL, Path(model).expanduser()
        self._folder = folder.resolve() if model and folder.is_dir() else None
        self.name = f"diffusers:{_local_name(self._folder) if self._folder else self._model}"
        self.spec = f"diffusers:{self._folder or model}".removesuffix(":")
        """The value of `--editor` that names this model from any folder."""

    def connect(self) -> None:
        """Reads one small file, so that no weights are downloaded for a model that cannot edit."""
        if find_spec("diffusers") is None:
            raise MirageError(
                "--editor diffusers needs an extra. In the checkout, run: pip install '.[diffusers]'"
            )
        with self._failing_to("read"):
            index = self._file("model_index.json")
            self._kind = str(json.loads(index.read_bytes())["_class_name"]) if index else "no pipeline"
        if self._kind not in PIPELINES:
            raise MirageError(
                f"--editor diffusers:{self._model} holds {brief(self._kind)}, which is not an image editor "
                f"that mirage-ds runs. Name a model for one of these: {', '.join(PIPELINES)}."
            )

    def licence(self) -> str:
        """As the model's own card names it. Connects first."""
        self.connect()
        with self._failing_to("read the card of"):
            card = ((file := self._file("README.md")) and huggingface_hub.metadata_load(file)) or {}
        return brief(str(card.get("license_name") or card.get("license") or "not stated"))

    def load(self, device: str) -> None:
        self.connect()
        import diffusers

        # Weights in safetensors and no code from the repository: a model is only data.
        safe = {"use_safetensors": True, "trust_remote_code": False}
        kind = getattr(diffusers, self._kind)
        with self._failing_to("load"):
            folder = self._folder or kind.download(self._model, **safe)
            self._pipeline = kind.from_pretrained(folder, dtype=_precision(self._kind, device), **safe)
        self._pipeline.set_progress_bar_config(disable=True)
        # Kontext would warn at every edit that one of its two text encoders reads only 77 tokens.
        diffusers.logging.set_verbosity_error()
        self._device = device
        self._place(_best_fit(self._pipeline, device))

    def parameters(self, request: Request) -> dict[str, object]:
        return {}

    def send(self, request: Request) -> bytes:
        import torch

        while True:
            with suppress(torch.OutOfMemoryError):
                return self._edit(request)
            if self._fit is Fit.LAYER or not self._device.startswith("cuda"):
                raise MirageError(
                    f"{self.name} runs out of memory on {self._device}. Free the device, or choose another "
                    "with --device."
                )
            self._place(Fit(self._fit - 1))

    def read(self, raw: bytes) -> Answer:
        return Answer(raw, 0.0, self.name)

    def _edit(self, request: Request) -> bytes:
        import torch

        photo = request.images[0]
        width, height = size = nearest_size(photo.shape, self.sizes)
        seed = digest(request.prompt, request.repeat, hashlib.sha256(photo.tobytes()).hexdigest())
        edited = self._pipeline(
            image=Image.fromarray(photo).resize(size, Image.Resampling.LANCZOS).convert("RGB"),
            prompt=request.prompt,
            width=width,
            height=height,
            # Noise that is drawn on the CPU is the same for every device.
            generator=torch.Generator("cpu").manual_seed(int(seed[:15], 16)),
            **PIPELINES[self._kind] | (DISTILLED if self._pipeline.config.get("is_distilled") else {}),
        ).images[0]
        return encode_png(np.asarray(edited))

    def _place(self, fit: Fit) -> None:
        self._fit = fit
        if fit is Fit.WHOLE:
            self._pipeline.to(self._device)
            return
        console.print(
            f"{self.name} does not fit on {self._device}: loading one {fit.name.lower()} at a time."
        )
        if fit is Fit.COMPONENT:
            self._pipeline.enable_model_cpu_offload(device=self._device)
        else:
            self._pipeline.enable_sequential_cpu_offload(device=self._device)

    def _file(self, name: str) -> Path | None:
        if self._folder:
            return self._folder / name if (self._folder / name).is_file() else None
        with suppress(huggingface_hub.errors.RemoteEntryNotFoundError):
            return Path(huggingface_hub.hf_hub_download(self._model, name))
        return None

    @contextmanager
    def _failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise MirageError(
                f"--editor diffusers cannot {verb} {self._model}: {brief(str(error)).rstrip('.')}. "
                "Check the name and the network. A gated model needs `hf auth login` and a licence."
            ) from None


def _precision(kind: str, device: str) -> Any:
    """Before compute capability 8, CUDA only emulates bfloat16, slowly. Qwen is not made for float16."""
    import torch

    if not device.startswith("cuda") or torch.cuda.get_device_capability(device)[0] >= 8:
        return torch.bfloat16
    return torch.float32 if kind.startswith("Qwen") else torch.float16


def _best_fit(pipeline: Any, device: str) -> Fit:
    """A CPU and Apple's GPUs use the host's memory, so offloading gains them nothing."""
    import torch

    if not device.startswith("cuda"):
        return Fit.WHOLE
    room = torch.cuda.mem_get_info(device)[0] - HEADROOM
    modules = [each for each in pipeline.components.values() if isinstance(each, torch.nn.Module)]
    sizes = [sum(weights.nbytes for weights in module.parameters()) for module in modules]
    return Fit.WHOLE if sum(sizes) <= room else Fit.COMPONENT if max(sizes) <= room else Fit.LAYER


def _local_name(folder: Path) -> str:
    """Without its path, since the name is published. Other weights get another name, and so new edits."""
    samples = []
    for file in sorted(folder.glob("*/*.safetensors")):
        with file.open("rb") as weights:
            weights.seek(file.stat().st_size // 2)
            samples.append(weights.read(65536).hex())
    return f"local/{folder.name}@{digest(samples)[:8]}"
