"""Fixtures for the tests of whole builds."""

import functools
import signal

import pytest
from click.testing import CliRunner

import mirage_ds
from mirage_ds.cli import main
from mirage_ds.editors.parts.assembler import Assembler
from support.builds import no_parts, quicken, save_catalogue, save_photos
from support.hub import Hub
from support.services import serving


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture(autouse=True, scope="session")
def without_parts():
    """Only a test that asks for `with_parts` waits for the painter's model."""
    learn = Assembler._learn
    with pytest.MonkeyPatch.context() as patch:
        no_parts(patch.setattr)
        yield learn


@pytest.fixture
def with_parts(without_parts, hub_model, monkeypatch):
    hub_model("facebook/dinov2-small")
    monkeypatch.setattr(Assembler, "_learn", without_parts)


@pytest.fixture
def photos(tmp_path):
    return save_photos(tmp_path / "cap")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def catalogue(tmp_path):
    return save_catalogue(tmp_path / "defects.toml", "cap", "nut")


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch, drift=False) as stand_in:
        yield stand_in


@pytest.fixture
def paid(photos, out, catalogue, server, monkeypatch):
    """`build` against the stand-in for Gemini, with the quick masker."""
    quicken(monkeypatch.setattr)
    options = {"editor": "gemini", "defects": catalogue, "clip": "none", "max_cost": 20, "count": 6}
    return functools.partial(mirage_ds.build, source=photos, out=out, **options)


@pytest.fixture
def cli():
    return lambda *arguments: CliRunner().invoke(
        main, [str(each) for each in arguments], catch_exceptions=False
    )


@pytest.fixture
def hub(monkeypatch):
    with Hub() as hub:
        hub.connect(monkeypatch)
        yield hub
