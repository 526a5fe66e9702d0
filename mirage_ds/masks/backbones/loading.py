"""Turn a hub id or a local path into the branch that fits it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download

from mirage_ds.errors import MirageError
from mirage_ds.masks.backbones.branch import Branch
from mirage_ds.masks.backbones.grounding import GroundingDino
from mirage_ds.masks.backbones.pretrained import REVISIONS, ConvNet, Dinov2, pretrained, public_name
from mirage_ds.masks.backbones.yolo import Yolo, read_checkpoint

_OPTIONS = " The options are --masker dinov2 and --masker paper:SEMANTIC,STRUCTURAL (hub ids or paths)."


@contextmanager
def loading(model: str, user: str = "The masker", options: str = _OPTIONS) -> Iterator[None]:
    """Four libraries fail in many ways; the user needs the model's name, the cause and the options."""
    try:
        yield
    except MirageError:
        raise
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise MirageError(
            f"{user} cannot load {model}: {cause}. Check the name, the network and HF_HUB_OFFLINE.{options}"
        ) from error


def load_branch(model: str, device: str) -> Branch:
    """Grounding DINO, DINOv2, a timm network or a YOLO checkpoint, told apart by their own files."""
    model = str(Path(model).expanduser()) if model.startswith("~") else model
    with loading(model):
        if model.endswith(".pt"):
            return Yolo(public_name(model), read_checkpoint(model), device)
        local = Path(model).exists() or model.startswith(".") or Path(model).is_absolute()
        file = (
            Path(model, "config.json")
            if local
            else Path(hf_hub_download(model, "config.json", revision=REVISIONS.get(model)))
        )
        config = json.loads(file.read_text(encoding="utf-8"))
        if config.get("model_type") == "grounding-dino":
            return _grounding_dino(model, device)
        if config.get("model_type") == "dinov2":
            return Dinov2(model, device)
        if "architecture" in config:
            return ConvNet(model, device)
        raise ValueError("it is not Grounding DINO, DINOv2, a timm network or a YOLO .pt file")


def _grounding_dino(model: str, device: str) -> GroundingDino:
    from transformers import AutoProcessor, GroundingDinoForObjectDetection

    network = pretrained(GroundingDinoForObjectDetection, model).model
    processor = AutoProcessor.from_pretrained(model)
    size = processor.image_processor.size
    edges = size["shortest_edge"], size["longest_edge"]
    return GroundingDino(public_name(model), network, processor.tokenizer, device, edges)
