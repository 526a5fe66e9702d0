import numpy as np
import pytest

from mirage_ds.editors.prompts import DEFAULT_PROMPT, check_template, render_prompt
from mirage_ds.errors import MirageError
from mirage_ds.types import Defect

CHIP = Defect(name="rim_chip", description="A flake is missing.")


def render(template, defect=CHIP, seed=0):
    check_template(template)
    return render_prompt(template, "metal_nut", defect, np.random.default_rng(seed))


def test_the_default_names_the_defect_and_varies_by_seed_alone():
    prompt = render(DEFAULT_PROMPT)
    assert all(words in prompt for words in ("metal nut", "rim chip", "A flake is missing.", "exactly one"))
    assert "{" not in prompt
    assert prompt == render(DEFAULT_PROMPT)
    assert len({render(DEFAULT_PROMPT, seed=seed) for seed in range(50)}) > 20


def test_a_users_braces_stay_text():
    defect = Defect(name="{place}", description=r"{0} {name.__class__} \1")
    rendered = render('{"edit": "{name}"} {} {logo} {description} {', defect)
    assert rendered == r'{"edit": "{place}"} {} {logo} {0} {name.__class__} \1 {'


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("Add a {name} to the {catgory}.", "Did you mean 'category'"),
        ("Add a {name}, { place }.", "Did you mean 'place'"),
        ("Add a {name}. {Description}", "Did you mean 'description'"),
        ("Add a {defect}.", "which defect"),
        ("", "which defect"),
        ("{name}" * 1000, "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_template_that_would_buy_the_wrong_pictures_is_refused(template, message):
    with pytest.raises(MirageError, match=message):
        check_template(template)
