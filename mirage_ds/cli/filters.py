"""The loader's filters, as options of any command that reads a dataset."""

from collections.abc import Callable
from typing import Any

import click

_OPTIONS = [
    click.option("--category", multiple=True, metavar="NAME", help="Only this category; repeatable."),
    click.option("--defect-type", multiple=True, metavar="NAME", help="Only this defect type; repeatable."),
    click.option("--min-clip-score", type=float, help="Only samples at least this close to their prompt."),
    click.option("--min-clip-margin", type=float, help="Only samples that pass CLIP's tests by this much."),
    click.option(
        "--min-region-score", type=float, help="Only samples that the region filter scores this high."
    ),
    click.option("--min-change-score", type=float, help="Only defects at least this visible, from 0 to 1."),
]


def filter_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the options. The command receives them under the names that `mirage_ds.load` takes."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
