"""`mirage-ds study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mirage_ds.cli import FOLDER
from mirage_ds.cli.filters import filter_options
from mirage_ds.errors import MirageError
from mirage_ds.settings import given

if TYPE_CHECKING:
    from mirage_ds.study.ranking import Report


@click.command()
@click.argument("datasets", nargs=-1, metavar="[[NAME=]DATASET]...")
@click.option("--real", type=FOLDER, help="Real defect photos: MVTec AD, VisA or a plain folder.")
@click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    default="study.sqlite",
    show_default=True,
    help="Holds the study's pictures and votes.",
)
@filter_options
@click.option("--pictures", type=click.IntRange(1), help="Per method and category.  [default: 40]")
@click.option("--seed", type=int, help="Which pictures are drawn.  [default: 0]")
@click.option("--votes", type=click.IntRange(1), help="Asked of each person; remembered.  [default: 50]")
@click.option(
    "--host", default="127.0.0.1", help="0.0.0.0 lets anyone on your network see pictures and vote."
)
@click.option("--port", type=click.IntRange(0, 65535), default=8751, show_default=True, help="0 takes any.")
@click.option("--report", is_flag=True, help="Print the ranking, and serve nothing.")
@click.option("--json", "as_json", is_flag=True, help="As --report, in JSON.")
def command(
    datasets: tuple[str, ...],
    real: Path | None,
    file: Path,
    pictures: int | None,
    seed: int | None,
    votes: int | None,
    host: str,
    port: int,
    report: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Run a blind pairwise realism study, and rank its methods.

    Each DATASET, a folder or a Hub id, is one method. With none, the study in --file is resumed.
    """
    from mirage_ds.study.store import Study, StudyDesign

    if not host.strip():
        raise MirageError("--host is empty. Give an address, or leave it out to serve this machine only.")
    filters = {name: sorted(it) if isinstance(it, tuple) else it for name, it in given(filters).items()}
    asked = {
        "datasets": _name_datasets(datasets) or None,
        "real": str(real.absolute()) if real else None,
        "filters": filters or None,
        "pictures": pictures,
        "seed": seed,
    }
    asked = given(asked)
    if datasets and not (file.exists() or report or as_json):
        from mirage_ds.actions.reading import up_to_date
        from mirage_ds.study.good_parts import with_good_parts
        from mirage_ds.study.methods import draw_pictures

        design = StudyDesign.model_validate(asked)
        for place in design.datasets.values():
            up_to_date(place)
        study = Study.create(file, design, with_good_parts(design, draw_pictures(design)))
    else:
        study = Study(file)
        if other := [name for name, value in asked.items() if getattr(study.design, name) != value]:
            raise MirageError(
                f"{file} holds a study of {', '.join(study.methods)} that differs in: {', '.join(other)}. "
                "Leave those out to use it as it is, or start another with --file."
            )
    if not (report or as_json):
        from mirage_ds.pages.server import serve
        from mirage_ds.study.study_app import study_app
        from mirage_ds.study.voting import Voting

        voting = Voting(study, votes)
        click.echo(
            f"{file} has its own copy of the pictures, and {len(study.votes()):,} votes so far. "
            f"Each person is asked for {voting.votes_each:,}."
        )
        serve(study_app(voting, host), host, port, lambda url: click.echo(f"Vote at {url} (Ctrl-C stops)"))
    click.echo(study.report().model_dump_json(indent=2) if as_json else _table(study.report()))


def _name_datasets(arguments: tuple[str, ...]) -> dict[str, str]:
    named: dict[str, str] = {}
    for argument in arguments:
        name, _, place = ("", "", argument) if Path(argument).exists() else argument.partition("=")
        name, place = (name, place) if place else ("", name)
        folder = Path(place).expanduser()  # A shell leaves the ~ of NAME=~/folder as it is.
        place = str(folder.resolve()) if folder.exists() else place
        name = name or Path(place).name
        if name in named:
            raise MirageError(f"Two datasets are called {name!r}. Name each, as in NAME={argument}.")
        named[name] = place
    return named


def _table(report: "Report") -> str:
    width = max(len("Method"), *(len(row.method) for row in report.ranking))
    lines = [f"{'Method':<{width}}     mu  sigma  Win rate  Appearances"]
    for row in report.ranking:
        rate = "-" if row.win_rate is None else f"{row.win_rate:.1%}"
        lines.append(
            f"{row.method:<{width}}  {row.mu:5.2f}  {row.sigma:5.2f}  {rate:>8}  {row.appearances:>11,}"
        )
    summary = f"Votes: {report.votes:,}. Voters: {report.voters:,}. Model: {report.model}."
    return "\n".join([*lines, f"{summary} Win rates leave out ties."])
