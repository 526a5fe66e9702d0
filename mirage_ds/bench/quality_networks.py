"""The pretrained networks behind the Inception Score and LPIPS."""

import inspect
import os
import pickle
from pathlib import Path

import torch
from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3
from torchmetrics.functional.image.lpips import _LPIPS, _normalize_tensor
from torchmetrics.image.fid import NoTrainInceptionV3
from torchvision.models import AlexNet_Weights

from mirage_ds.errors import MirageError

INCEPTION_URL = URL_INCEPTION_V3
ALEXNET_URL = AlexNet_Weights.IMAGENET1K_V1.url
_UNREADABLE = (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, TypeError, ValueError, IndexError)


def find_weights(given: Path | None, url: str, option: str) -> Path:
    """The given file, or the one in torch's cache, which is downloaded unless HF_HUB_OFFLINE is 1."""
    path = given or Path(torch.hub.get_dir(), "checkpoints", url.rsplit("/", 1)[1])
    if given or path.is_file():
        return path
    cause = "HF_HUB_OFFLINE is set"
    if os.environ.get("HF_HUB_OFFLINE") != "1":
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path))
            return path
        except OSError as error:
            cause = str(error)
    raise MirageError(
        f"The weights {path.name} are missing and were not downloaded ({cause}). "
        f"Fetch {url} and pass it as {option}, or choose the other --metric."
    )


def load_inception(weights: Path) -> torch.nn.Module:
    """From a batch of uint8 pictures to their class logits."""
    try:
        # The library would run any code in the file, so it only sees one that holds nothing but tensors.
        torch.load(weights, map_location="cpu", weights_only=True)
        return NoTrainInceptionV3("inception-v3-compat", ["logits_unbiased"], str(weights))
    except _UNREADABLE as error:
        raise MirageError(f"{weights} does not hold Inception's weights. Use {INCEPTION_URL}.") from error


class LpipsEmbedding(torch.nn.Module):
    """Maps uint8 pictures to vectors whose squared distance is their LPIPS (AlexNet, version 0.1).

    Each picture then passes through the network once, and not once for every pair.
    """

    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.lpips = _LPIPS(net="alex", pnet_rand=True, pretrained=False)
        # The file ships with torchmetrics, in a format that torch 2.16 no longer reads in its safe mode.
        own = Path(inspect.getfile(_LPIPS)).with_name("lpips_models") / "alex.pth"
        self.lpips.load_state_dict(torch.load(own, map_location="cpu", weights_only=False), strict=False)
        backbone = self.lpips.net
        try:
            state = torch.load(weights, map_location="cpu", weights_only=True)
            # torchvision's features.3.weight is slice2.3.weight here.
            backbone.load_state_dict(
                {k: state["features." + k.split(".", 1)[1]] for k in backbone.state_dict()}
            )
        except _UNREADABLE as error:
            raise MirageError(f"{weights} does not hold AlexNet's weights. Use {ALEXNET_URL}.") from error

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        layers = self.lpips.net(self.lpips.scaling_layer(pictures / 127.5 - 1))
        parts = [
            _normalize_tensor(layer) * (head.model[-1].weight / layer[0, 0].numel()).sqrt()
            for layer, head in zip(layers, self.lpips.lins, strict=True)
        ]
        return torch.cat([part.flatten(1) for part in parts], dim=1)
