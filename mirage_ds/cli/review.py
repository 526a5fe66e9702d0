"""`mirage-ds review`."""

import secrets
import signal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mirage_ds.cli import FOLDER, PATH
from mirage_ds.errors import MirageError

if TYPE_CHECKING:
    from flask import Flask


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option(
    "--into",
    metavar="EXAMPLES",
    type=PATH,
    help="For the output of `predict`: where judged photos are saved, as `build --examples` reads them.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 takes any free port."
)
def command(folder: Path, into: Path | None, port: int) -> None:
    """Judge samples, or a model's verdicts, on a local web page.

    DIR is the --out folder of `build` or of `predict`. Decisions are saved at once. A dataset takes them in
    when the review ends.
    """
    from mirage_ds.detector.found import TABLE

    if (folder / TABLE).is_file() != bool(into):
        raise MirageError(
            f"--into is for the --out folder of `mirage-ds predict`, and {folder} has no {TABLE}."
            if into
            else f"{folder} holds a model's verdicts. Say where to save your own, with --into EXAMPLES."
        )
    token = secrets.token_urlsafe(12)
    if into:
        from mirage_ds.review.findings import Findings
        from mirage_ds.review.findings_app import findings_app

        findings = Findings(folder, into.expanduser())
        if findings.gone:
            click.echo(f"Not shown, since they have moved or changed: {findings.gone} photo(s).")
        _serve(findings_app(findings, token), folder, port, token)
        click.echo(f"Verdicts are saved. For the next model, build with --examples {into}, and train.")
        return
    from mirage_ds.actions.reading import up_to_date
    from mirage_ds.review.review_app import review_app
    from mirage_ds.review.reviews import Reviews

    _serve(review_app(Reviews(folder), token), folder, port, token)
    try:
        up_to_date(folder, verify=False)
    except MirageError as error:
        raise MirageError(f"Decisions are saved, but not yet applied. {error}") from error
    click.echo("Decisions are saved and applied. `mirage-ds build` replaces what you rejected.")


def _serve(app: "Flask", folder: Path, port: int, token: str) -> None:
    from mirage_ds.pages.server import LOOPBACK, serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serve(
        app, LOOPBACK, port, lambda url: click.echo(f"Review {folder} at {url}?token={token} (Ctrl-C stops)")
    )
