"""The routes of the review page, for what `predict` judged."""

from functools import partial

from flask import Flask, Response, jsonify, request

from mirage_ds.pages.server import Conflict, guarded_app
from mirage_ds.review.findings import Finding, Findings, Judgement
from mirage_ds.review.render import as_picture, as_thumbnail
from mirage_ds.review.steps import Change, Step, Undo, take
from mirage_ds.sheets import in_colours
from mirage_ds.sources.images import encode_png


def findings_app(findings: Findings, token: str | None = None) -> Flask:
    app = guarded_app("review.html", token=token)

    def card(finding: Finding, judgement: Judgement) -> dict[str, object]:
        return {
            "id": finding.id,
            "file": finding.file,
            "category": findings.category,
            "defect_type": judgement.defect_type,
            "reason": None,
            "verdict": judgement.verdict,
            "corrected": None,
            "doubt": 1 / (1 + abs(finding.score - findings.threshold)),
            "score": finding.score,
            "flagged": finding.flagged,
            "picture": finding.id,
            "mask": None if judgement.verdict == "reject" else judgement.mask or findings.draft(finding),
        }

    def card_of(name: str) -> dict[str, object]:
        return card(findings.find(name), findings.judgement(name))

    def step(name: str, wanted: Judgement, expected: Judgement | None = None) -> Step[Judgement]:
        before = findings.judgement(name)
        if expected and before not in (expected, wanted):
            raise Conflict("Another tab has since decided on this photo, so it stays as it is.")
        findings.judge(name, wanted)
        return Step(id=name, before=before, after=findings.judgement(name))

    @app.get("/api/version")
    def version() -> Response:
        return jsonify(version=findings.version)

    @app.get("/api/samples")
    def samples() -> Response:
        judged, undecided = findings.judgements(), Judgement()
        cards = [card(each, judged.get(each.id, undecided)) for each in findings.all.values()]
        return jsonify(name=findings.name, version=findings.version, cards=cards, types=findings.types())

    @app.get("/api/samples/<name>")
    def sample(name: str) -> Response:
        shown = card_of(name)
        pictures = {"source": name, "image": name, "edit": name, "heatmap": name + findings.version}
        return jsonify(
            card=shown,
            outcome=pictures | {"mask": shown["mask"]},
            why=findings.find(name).note,
            threshold=findings.threshold,
            full_frame=True,
        )

    @app.post("/api/decisions")
    def decide() -> Response:
        change = Change[Judgement].model_validate_json(request.get_data())

        def one(name: str, seen: str | None) -> Step[Judgement]:
            # An outline that a person has drawn says that there is a defect. A whole list keeps its types.
            wanted, kept = change.decision, findings.judgement(name).defect_type * (len(change.samples) > 1)
            fields = {"mask": wanted.mask or seen, "defect_type": kept or wanted.defect_type}
            return step(name, wanted.but(**fields | ({"verdict": "accept"} if wanted.mask else {})))

        with findings.lock:
            return take((partial(one, each.id, each.mask) for each in change.samples), card_of)

    @app.post("/api/undo")
    def undo() -> Response:
        steps = Undo[Judgement].model_validate_json(request.get_data()).steps
        with findings.lock:
            return take((partial(step, each.id, each.before, each.after) for each in steps), card_of)

    @app.post("/api/samples/<name>/masks")
    def store_mask(name: str) -> Response:
        return jsonify(mask=findings.keep_mask(name, request.get_data()))

    @app.get("/pictures/<name>")
    def picture(name: str) -> Response:
        return as_picture(
            encode_png(findings.photo(name) if name in findings.all else findings.mask(name)), "png"
        )

    @app.get("/thumbnails/<name>")
    def small(name: str) -> Response:
        mask = findings.mask(request.args["mask"]) if "mask" in request.args else None
        return as_thumbnail(findings.photo(name), mask)

    @app.get("/heatmaps/<name>")
    def heatmap(name: str) -> Response:
        return as_picture(
            encode_png(in_colours(findings.heatmap(name.removesuffix(findings.version)))), "png"
        )

    return app
