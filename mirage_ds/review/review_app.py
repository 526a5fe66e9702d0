"""The routes of the review page."""

from collections.abc import Callable, Iterable
from functools import partial

from flask import Flask, Response, abort, jsonify, request

from mirage_ds.actions.remove import remove
from mirage_ds.pages.server import guarded_app
from mirage_ds.review import deciding
from mirage_ds.review.doubt import Doubt
from mirage_ds.review.render import as_picture, as_thumbnail
from mirage_ds.review.reviews import Reviews, mask_of, shown, withdrawn
from mirage_ds.review.steps import Change, Step, Undo, take
from mirage_ds.sheets import in_colours
from mirage_ds.sources.images import encode_png, read_image, read_mask
from mirage_ds.store.workspace import Decision, Outcome
from mirage_ds.types import Reason, Record


class _Removal(Record):
    category: str
    defect_type: str


def _card(outcome: Outcome, doubt: Doubt, decision: Decision) -> dict[str, object]:
    """What the gallery needs to filter, sort and draw an attempt. `reason` is null for one that is kept."""
    sample = outcome.sample
    reason = Reason.REVIEWER if decision.verdict == "reject" else None if decision.keeps else outcome.reason
    return {
        "id": sample.id,
        "category": sample.category,
        "defect_type": sample.defect_type,
        "reason": reason,
        "verdict": decision.verdict,
        "corrected": decision.mask,
        "doubt": doubt.level,
        "clip_score": sample.clip_score,
        "clip_margin": sample.clip_margin,
        "region_score": sample.region_score,
        "change_score": sample.change_score if outcome.edit or outcome.image else None,
        "mask_area": sample.mask_area if outcome.mask else None,
        "picture": shown(outcome),
        "mask": mask_of(outcome, decision),
    }


def review_app(reviews: Reviews, token: str | None = None) -> Flask:
    app = guarded_app("review.html", token=token)

    def fresh(sample_id: str) -> tuple[Outcome, Doubt, Decision]:
        reviews.refresh()
        return reviews.attempt(sample_id)

    def change(changes: Iterable[Callable[[], Step[Decision]]]) -> Response:
        with reviews.lock:
            reviews.refresh()
            return take(changes, lambda name: _card(*reviews.attempt(name)))

    @app.get("/api/version")
    def version() -> Response:
        return jsonify(version=reviews.version())

    @app.get("/api/samples")
    def samples() -> Response:
        version, attempts = reviews.listing()
        return jsonify(name=reviews.name, version=version, cards=[_card(*attempt) for attempt in attempts])

    @app.get("/api/samples/<sample_id>")
    def sample(sample_id: str) -> Response:
        outcome, doubt, decision = fresh(sample_id)
        region = reviews.region(outcome)
        return jsonify(
            card=_card(outcome, doubt, decision),
            outcome=outcome.model_dump(),
            why=doubt.why,
            withdrawn=withdrawn(outcome, decision),
            full_frame=reviews.full_frame(outcome),
            region=region and region.model_dump(),
        )

    @app.post("/api/decisions")
    def decide() -> Response:
        asked = Change[Decision].model_validate_json(request.get_data())
        return change(partial(deciding.decide, reviews, seen, asked.decision) for seen in asked.samples)

    @app.post("/api/undo")
    def undo() -> Response:
        steps = Undo[Decision].model_validate_json(request.get_data()).steps
        return change(partial(deciding.undo, reviews, step) for step in steps)

    @app.post("/api/samples/<sample_id>/masks")
    def store_mask(sample_id: str) -> Response:
        return jsonify(mask=deciding.store_mask(reviews, fresh(sample_id)[0], read_mask(request.get_data())))

    @app.put("/api/samples/<sample_id>/region")
    def draw_region(sample_id: str) -> Response:
        mask, photo, seen = read_mask(request.get_data()), request.args["photo"], request.args["seen"]
        if "sure" not in request.args and deciding.lies_beside(reviews, fresh(sample_id)[0], photo, mask):
            abort(428, "This region lies beside the product, so its defects would be on the background.")
        with reviews.lock:
            region = deciding.draw_region(reviews, fresh(sample_id)[0], photo, mask, seen)
        return jsonify(region=region and region.model_dump())

    @app.post("/api/removals")
    def remove_defect_type() -> Response:
        removal = _Removal.model_validate_json(request.get_data())
        remove(reviews.workspace.dataset, removal.category, removal.defect_type)
        return version()

    @app.get("/previews/<sample_id>")
    def preview(sample_id: str) -> Response:
        outcome, _, decision = fresh(sample_id)
        mask = read_mask(reviews.picture(mask_of(outcome, decision) or ""))
        return Response(encode_png(reviews.published(outcome, mask)), mimetype="image/png")

    @app.get("/pictures/<name>")
    def picture(name: str) -> Response:
        return as_picture(reviews.picture(name).read_bytes(), "png")

    @app.get("/thumbnails/<name>")
    def small(name: str) -> Response:
        mask = read_mask(reviews.picture(request.args["mask"])) if "mask" in request.args else None
        return as_thumbnail(read_image(reviews.picture(name)), mask)

    @app.get("/heatmaps/<name>")
    def heatmap(name: str) -> Response:
        reviews.picture(name)
        return as_picture(encode_png(in_colours(reviews.workspace.heatmap(name))), "png")

    return app
