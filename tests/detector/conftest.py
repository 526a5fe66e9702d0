import shutil

import pytest
from support.detectors import MODELS, part, shrink, write_product

import mirage_ds


@pytest.fixture(scope="package", autouse=True)
def small(hub_model):
    for model in MODELS:
        hub_model(model)
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch.setattr)
        yield


@pytest.fixture(scope="package")
def dataset(tmp_path_factory):
    photos = [part(seed) for seed in range(20)]
    return write_product(
        tmp_path_factory.mktemp("dataset"), photos, bits=12, licence="cc-by-4.0", credit="<b>Ann</b>"
    )


@pytest.fixture(scope="package")
def model(dataset, tmp_path_factory, small):
    folder = tmp_path_factory.mktemp("model")
    mirage_ds.train(dataset, folder)
    return folder


@pytest.fixture(scope="package")
def detector(model):
    return mirage_ds.Detector.load(model)


@pytest.fixture
def copy(model, tmp_path):
    return shutil.copytree(model, tmp_path / "copy")
