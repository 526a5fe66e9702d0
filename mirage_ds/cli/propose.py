from pathlib import Path
from typing import Any

import click

from mirage_ds.cli import PATH
from mirage_ds.cli.options import device_option, settings_options
from mirage_ds.settings import given, validate


@click.command()
@click.argument("source", type=PATH)
@click.option("--vlm", required=True, metavar="V", help="gemini[:MODEL], openai[:MODEL] or local:HF_ID.")
@click.option("--out", required=True, metavar="FILE", type=PATH, help="The catalogue.")
@click.option("--work", metavar="DIR", help="Where replies are stored. Default: FILE.work.")
@settings_options(["category", "max_cost", "vlm_price", "base_url", "timeout"])
@device_option
def command(source: Path, vlm: str, out: Path, **flags: Any) -> None:
    """Have a VLM write a defect catalogue that you can edit."""
    from mirage_ds.actions.propose import write_proposals

    write_proposals(source, vlm, out, validate(given(flags)))
