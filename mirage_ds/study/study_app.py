"""The routes of the study page. None of them names a method or shows a result."""

import random
import secrets
import socket

from flask import Flask, Response, abort, jsonify, request

from mirage_ds.pages.server import LOOPBACK, Conflict, guarded_app
from mirage_ds.study.blinding import uncompressed
from mirage_ds.study.ranking import Choice
from mirage_ds.study.voting import Voting
from mirage_ds.types import Record

_COOKIE = "mirage_voter"
"""The voters of a format 0 study have this name alone, without the study's id."""
_YEAR = 365 * 24 * 3600


class _Ballot(Record):
    trial: str
    choice: Choice | None
    """None takes the vote back."""


def study_app(voting: Voting, host: str = LOOPBACK) -> Flask:
    machine = socket.gethostname()
    app = guarded_app(
        "study.html", [] if host in (LOOPBACK, "localhost") else [host, machine, f"{machine}.local"]
    )
    rng = random.SystemRandom()
    # A browser shares its cookies between all ports of a host, and so between studies.
    cookie = f"{_COOKIE}_{voting.id}"

    def voter() -> str:
        return request.cookies.get(cookie) or abort(400, "The study needs its cookie to count your votes.")

    @app.post("/api/voter")
    def join() -> Response:
        """Keep this browser's voter, unless the next person asks for a new one."""
        known = None if "new" in request.args else request.cookies.get(cookie, request.cookies.get(_COOKIE))
        response = jsonify()
        response.set_cookie(cookie, known or secrets.token_hex(8), _YEAR, httponly=True, samesite="Strict")
        return response

    @app.post("/api/turn")
    def turn() -> Response:
        return jsonify(voting.turn(voter(), rng).model_dump())

    @app.post("/api/votes")
    def vote() -> Response:
        ballot = _Ballot.model_validate_json(request.get_data())
        if not voting.vote(voter(), ballot.trial, ballot.choice):
            raise Conflict("That pair was shown to someone else, so this vote did not count.")
        return turn()

    @app.get("/pictures/<trial>/<any(left, right, good):which>")
    def picture(trial: str, which: str) -> Response:
        jpeg = voting.picture(voter(), trial, which) or abort(404)
        return Response(uncompressed(jpeg), mimetype="image/bmp")

    return app
