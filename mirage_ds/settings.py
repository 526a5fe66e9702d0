"""The options of a build. Each is declared once, and serves the flag, the recipe and the Python call."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from mirage_ds.errors import MirageError, unknown
from mirage_ds.types import Record

MAX_COUNT = 1_000_000
DEFAULT_CLIP = "hf-hub:timm/ViT-B-16-SigLIP2"
ClipRule = Literal["region", "paper", "lenient", "off"]
CalibrationRule = Literal["iou", "auroc"]
Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]


def _option(default: Any, placeholder: str | None, text: str, **bounds: Any) -> Any:
    return Field(default, title=placeholder, description=text, **bounds)


class Design(Record):
    """The options that shape a category. It remembers them, so a rerun need not repeat them."""

    model_config = ConfigDict(allow_inf_nan=False)

    count: int = _option(500, "N", "Kept samples per category.", ge=1, le=MAX_COUNT)
    buy: int | None = _option(
        None,
        "N",
        "Have an image model make only N of them, and graft the rest from those.",
        ge=1,
        le=MAX_COUNT,
    )
    editor: str = _option(
        "procedural",
        "E",
        "procedural, gemini[:MODEL], openai[:MODEL], diffusers[:REPO], perlin[:FOLDER], cutpaste or "
        "module:object.",
    )
    defects: Location | None = _option(None, "FILE", "A defect catalogue.")
    vlm: str | None = _option(
        None, "V", "Who proposes defects without a catalogue: gemini[:MODEL], openai[:MODEL] or local:HF_ID."
    )
    prompt: str | None = _option(None, "TEMPLATE", "The template of an image model's prompts.")
    masker: str | None = _option(
        None, "M", "dinov2, paper or exact. Default: exact where the editor knows its mask, else dinov2."
    )
    threshold: float | None = _option(
        None, "F", "Heatmap threshold. Default: the calibrated one, else the masker's.", gt=0, lt=1
    )
    clip: str | None = _option(
        None, "MODEL|none", "open_clip model for the filter. Default: SigLIP 2, for image models only."
    )
    clip_rule: ClipRule = _option(
        "region", "RULE", "What the filter keeps: region (each part, close up), paper, lenient, or off (all)."
    )
    examples: Location | None = _option(
        None, "DIR", "Real defect photos with masks, to graft onto good photos."
    )
    graft_share: float = _option(
        0.75, "F", "With --examples: the share of --count that is grafts.", ge=0, le=1
    )
    roi: Location | None = _option(None, "FILE", "A mask of where defects may lie, the size of the photos.")
    min_area: float = _option(0.0, "F", "Smallest defect, as a fraction of the photo.", ge=0, le=1)
    max_area: float | None = _option(
        None, "F", "Largest defect, as a fraction of the photo. Default: half of what was edited.", gt=0, le=1
    )
    parts: bool = _option(
        True, None, "Let the painter learn the product's parts, which downloads DINOv2. Default: on."
    )
    full_frame: bool = _option(False, None, "Publish the whole aligned edit, as the paper does.")
    seed: int = _option(0, "N", "Same inputs and seed, same plan and same procedural pixels.")
    price: float | None = _option(None, "USD", "Price of one image, for a model not in the table.", ge=0)
    vlm_price: float | None = _option(None, "USD", "Price of one proposal, likewise.", ge=0)
    base_url: str | None = _option(None, "URL", "An OpenAI-compatible server.")
    licence: str | None = _option(None, "ID", "The photos' licence for the card, such as cc-by-4.0.")
    credit: str | None = _option(None, "TEXT", "Whom the card credits for the photos.")

    @model_validator(mode="after")
    def _areas_in_order(self) -> Self:
        if self.min_area > (self.max_area or 1):
            raise ValueError("--min-area is larger than --max-area")
        return self

    @model_validator(mode="after")
    def _no_key_in_address(self) -> Self:
        if re.search(r"[@?]|[^/]/[^/]{16,}", self.base_url or ""):
            raise ValueError("--base-url is stored, and this one may hold a key. Set OPENAI_BASE_URL instead")
        return self


class Settings(Design):
    """Every option of a build."""

    source: Location | None = None
    out: Location | None = _option(None, "DIR", "The dataset folder. Default: ./<source>-synth.")
    work: Location | None = _option(None, "DIR", "Where replies are stored. Default: OUT/work.")
    category: Names = _option((), "NAME", "Build only this category, and leave the others. Repeatable.")
    defaults: bool = _option(False, None, "Forget the options of the folder's earlier builds.")
    discard: bool = _option(False, None, "Let this run drop bought, reviewed or imported samples.")
    max_cost: float | None = _option(None, "USD", "Hard cap on this dataset's total spending.", ge=0)
    dry_run: bool = _option(False, None, "Print the plan and its price; send and write nothing.")
    batch: bool = _option(False, None, "Use Gemini's half-price Batch API, which may take a day.")
    concurrency: int | None = _option(
        None, "N", "Requests in flight. Default: 4, or 1 for an OpenAI-compatible server.", ge=1, le=256
    )
    timeout: float = _option(180.0, "SECONDS", "How long to wait for one reply.", gt=0, le=86_400)
    keep_going: bool = _option(False, None, "Go on buying although most replies are rejected.")
    num_processes: int = _option(1, "N", "Processes that share the work, one a device.", ge=1, le=64)
    device: str | None = _option(None, "D", "Where models run: cpu, mps, cuda or cuda:N. Default: the best.")
    push: bool = _option(False, None, "Publish at the end.")
    repo: str | None = _option(None, "ID", "The Hub repository, such as my-org/my-defects.")
    public: bool = _option(False, None, "Publish publicly. Default: private.")
    replace: bool = _option(False, None, "Let the push drop categories or overwrite a different build.")

    def given_design(self) -> dict[str, Any]:
        """The shaping options that were set, by a flag or a recipe."""
        return self.model_dump(include=self.model_fields_set & Design.model_fields.keys())


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that were left out."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def validate(options: Mapping[str, Any], origin: str = "") -> Settings:
    """Check options by name and value. `origin` names the recipe that holds them."""
    for name in options:
        if name not in Settings.model_fields:
            raise MirageError(f"{origin}{unknown('option', name, Settings.model_fields)}")
    try:
        return Settings.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        if not problem["loc"]:
            raise MirageError(f"{origin}{problem['ctx']['error']}.") from None
        name = str(problem["loc"][0])
        label = name if origin else f"--{name.replace('_', '-')}"
        raise MirageError(f"{origin}{label} cannot be {problem['input']!r}. {problem['msg']}.") from None
