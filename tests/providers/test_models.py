import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirage_ds.defects.proposing import load_proposer
from mirage_ds.editors.registry import load_editor
from mirage_ds.errors import MirageError
from mirage_ds.providers.models import EDITOR, PROPOSER, Usage, find_model, known_models
from mirage_ds.providers.options import Options

TABLE = [
    find_model(role, provider, model, None)
    for role in (EDITOR, PROPOSER)
    for provider in ("gemini", "openai")
    for model in known_models(role, provider)
]


@pytest.mark.parametrize("model", TABLE, ids=lambda model: model.id)
def test_the_ceiling_is_near_the_estimate(model):
    assert 0 < model.estimate < model.ceiling < 4 * model.estimate


@given(st.sampled_from(TABLE), st.data())
def test_no_reply_within_the_limits_passes_the_ceiling(model, data):
    sent, limit = model.most
    image = model.image_tokens * data.draw(st.integers(0, limit // (model.image_tokens or limit)))
    assert model.cost(Usage(sent, limit - image, image), answered=image > 0) <= model.ceiling + 1e-12


@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        ({"promptTokenCount": 1000, "candidatesTokenCount": 1120, "thoughtsTokenCount": 2000}, 0.0501),
        (
            {
                "candidatesTokenCount": 2300,
                "candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 2240}],
            },
            0.06765,
        ),
        ({"promptTokenCount": 0}, 0.0336),
        ({"promptTokenCount": "many"}, 0.03855),
        (None, 0.03855),
    ],
)
def test_a_reply_costs_what_its_usage_says(server, edit, usage, usd):
    editor = load_editor("gemini", Options())
    answer = editor.read(json.dumps(json.loads(editor.send(edit)) | {"usageMetadata": usage}).encode())
    assert answer.content
    assert answer.usd == pytest.approx(usd)


def test_the_users_price_replaces_the_table_and_leaves_the_request_alone(server, edit):
    editor = load_editor("gemini", Options(price=0.5))
    assert editor.estimate == editor.ceiling == editor.read(editor.send(edit)).usd == 0.5
    assert editor.parameters(edit) == load_editor("gemini", Options()).parameters(edit)


@pytest.mark.parametrize(("load", "option"), [(load_editor, "--price"), (load_proposer, "--vlm-price")])
def test_an_unknown_model_works_once_it_has_a_price(server, edit, load, option):
    with pytest.raises(MirageError, match=f" {option} "):
        load("gemini:gemini-9", Options())
    service = load("gemini:models/gemini-9", Options(price=0.02))
    assert service.read(service.send(edit)).content
    assert server.log[0].model == "gemini-9"


@pytest.mark.parametrize("version", ["gemini-3.8-flash-002", "/srv/weights/gemini-3.8-flash-002/"])
def test_the_version_that_answered_is_recorded_without_a_path(version):
    answer = load_proposer("gemini", Options()).read(json.dumps({"modelVersion": version}).encode())
    assert answer.model == "gemini:gemini-3.8-flash-002"
