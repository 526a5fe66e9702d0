import json
from itertools import combinations

import pytest
import torch
import torchvision
from click.testing import CliRunner
from support.datasets import make_dataset
from support.real_split import make_real
from torch_fidelity import feature_extractor_inceptionv3 as inception

from mirage_ds.bench.quality import ic_lpips, inception_score
from mirage_ds.bench.quality_networks import ALEXNET_URL, LpipsEmbedding, find_weights
from mirage_ds.cli import main


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A dataset, real photos, and seeded weights in the published files' layout."""
    root = tmp_path_factory.mktemp("quality")
    make_dataset(root / "made", ["bottle"], count=4)
    make_real(root / "real")
    torch.manual_seed(0)
    features = torchvision.models.alexnet(num_classes=1).features.state_dict()
    torch.save({f"features.{name}": value for name, value in features.items()}, root / "alexnet.pth")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: {})
        patch.setattr(inception.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        torch.save(inception.FeatureExtractorInceptionV3("", ["2048"]).state_dict(), root / "inception.pth")
    return root


@pytest.fixture
def quality(root, monkeypatch):
    monkeypatch.chdir(root)
    monkeypatch.setenv("TORCH_HOME", str(root / "torch"))
    return lambda *arguments: CliRunner().invoke(main, ["bench", "quality", "made", *arguments])


def test_inception_score_counts_the_classes_that_are_told_apart():
    assert inception_score(100 * torch.eye(4).repeat(3, 1), seed=0) == pytest.approx(4)
    assert inception_score(100 * torch.eye(4)[:1].repeat(57, 1), seed=0) == pytest.approx(1)
    assert inception_score(100 * torch.eye(109), seed=0) == pytest.approx(10)
    assert inception_score(torch.eye(4)[:1], seed=0) is None


def test_inception_score_follows_its_seed():
    logits = 3 * torch.randn(60, 5, generator=torch.Generator().manual_seed(0))
    assert inception_score(logits, 1) == inception_score(logits, 1) != inception_score(logits, 2)


def test_ic_lpips_averages_pairs_and_then_clusters():
    real = torch.tensor([[0.0], [10.0], [20.0], [30.0]])
    generated = torch.tensor([[0.0], [1.0], [3.0], [9.0], [11.0], [20.0]])
    assert ic_lpips(generated, real) == pytest.approx(((1 + 9 + 4) / 3 + 4) / 2)
    assert ic_lpips(real, real) is None


def test_squared_distances_of_embeddings_are_torchmetrics_lpips(root):
    network = LpipsEmbedding(root / "alexnet.pth")
    assert torch.equal(
        network.lpips.net.slice2[1].weight, torch.load(root / "alexnet.pth")["features.3.weight"]
    )
    pictures = torch.randint(256, (3, 1, 3, 64, 64), generator=torch.Generator().manual_seed(0))
    for a, b in combinations(pictures, 2):
        expected = float(network.lpips(a / 255, b / 255, normalize=True))
        assert float((network(a) - network(b)).square().sum()) == pytest.approx(expected, rel=1e-4)


def test_runs_with_weights_from_paths(quality):
    weights = ["--inception-weights", "inception.pth", "--lpips-weights", "alexnet.pth"]
    (row,) = json.loads(quality("--real", "real", "--json", *weights).stdout)["rows"]
    assert row["samples"] == 4 and row["inception_score"] == pytest.approx(1, abs=0.1) and row["ic_lpips"] > 0
    assert f"{row['ic_lpips']:.3f}" in quality("--real", "real", "--metric", "ic-lpips", *weights).stdout


def test_finds_weights_in_torchs_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    cached = tmp_path / "hub" / "checkpoints" / ALEXNET_URL.rsplit("/", 1)[1]
    cached.parent.mkdir(parents=True)
    cached.touch()
    assert find_weights(None, ALEXNET_URL, "--lpips-weights") == cached


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metric", "is"], "pass it as --inception-weights"),
        (["--metric", "ic-lpips", "--real", "real"], "pass it as --lpips-weights"),
        (["--metric", "is", "--inception-weights", "alexnet.pth"], "does not hold Inception's"),
        (["--metric", "is", "--inception-weights", "made/README.md"], "does not hold Inception's"),
        (
            ["--metric", "ic-lpips", "--real", "real", "--lpips-weights", "inception.pth"],
            "not hold AlexNet's",
        ),
        ([], "Give --real"),
    ],
)
def test_prints_no_number_without_the_right_weights(quality, arguments, message):
    result = quality(*arguments)
    assert result.exit_code and not result.stdout
    assert message in result.stderr
