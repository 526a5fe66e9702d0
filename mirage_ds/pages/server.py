"""What both pages share: a Flask app that answers its own page only, and the server that runs it."""

import ipaddress
import logging
import mimetypes
import secrets
import socket
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

import waitress
from flask import Flask, Response, abort, jsonify, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from mirage_ds.errors import MirageError

LOOPBACK = "127.0.0.1"
MAX_UPLOAD = 32 * 2**20
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Conflict(MirageError):
    """The request was made for a state that has since changed."""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _cookie() -> str:
    """A browser shares its cookies between the ports of a host."""
    return f"mirage-{request.host.rpartition(':')[2]}"


def guarded_app(page: str, names: Collection[str] = (), token: str | None = None) -> Flask:
    """An app that serves `page` at its root, under an IP address, `localhost` or one of `names`.

    With a `token`, it answers only a browser that has once had that in the address.
    """
    # The Windows registry can call .js files plain text, which a browser refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD
    known = {"localhost", *(name.lower() for name in names)}

    @app.before_request
    def guard() -> None:
        # A foreign site can point its name at this machine (DNS rebinding), but cannot pose as an address.
        host = urlsplit(f"//{request.host}").hostname or ""
        if host not in known and not _is_address(host):
            abort(403, "This page does not answer under that name. Open the address that mirage-ds printed.")
        given = request.args.get("token") or request.cookies.get(_cookie(), "")
        if token and not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the whole address that mirage-ds printed, with its token.")
        if request.method not in ("GET", "HEAD") and request.origin != f"http://{request.host}":
            abort(403, "Only the page itself may make changes.")

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if token and request.args.get("token") == token:
            response.set_cookie(_cookie(), token, httponly=True, samesite="Strict")
        return response

    @app.errorhandler(HTTPException)
    @app.errorhandler(MirageError)
    @app.errorhandler(ValidationError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[Response, int]:
        if isinstance(error, HTTPException):
            return jsonify(error=error.description), error.code or 500
        status = 409 if isinstance(error, Conflict) else 500 if isinstance(error, OSError) else 400
        return jsonify(error=str(error)), status

    app.add_url_rule("/", "page", lambda: app.send_static_file(page))
    return app


def serve(app: Flask, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Listen, tell `announce` the page's URL, and answer until Ctrl-C. Port 0 takes a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise MirageError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. `--port 0` takes any free port."
        ) from error
    # A screenful of thumbnails always queues, and waitress would warn of each.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = waitress.create_server(app, sockets=[listener], threads=8, max_request_body_size=2 * MAX_UPLOAD)
    shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    announce(f"http://{shown}:{listener.getsockname()[1]}/")
    server.run()
