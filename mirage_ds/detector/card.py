"""The model's card."""

from mirage_ds.dataset.card import card_template
from mirage_ds.dataset.licences import licence_header
from mirage_ds.detector.report import Index
from mirage_ds.detector.threshold import CONFIDENCE


def render_card(index: Index, repo: str | None = None) -> str:
    import yaml

    header = {
        **licence_header(report.licence for report in index.categories.values()),
        "library_name": "onnx",
        "pipeline_tag": "image-segmentation",
        "tags": ["anomaly-detection", "defect-detection", "mirage-ds"],
    }
    page = card_template("model.md.j2").render(categories=index.categories, repo=repo, confidence=CONFIDENCE)
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{page}"
