"""The `mirage-ds` command. Each subcommand is the `command` of a module that is imported on demand."""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from mirage_ds import __version__
from mirage_ds.errors import MirageError
from mirage_ds.runtime import is_out_of_memory

PATH = click.Path(path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)


class LazyGroup(click.Group):
    """Finds subcommands by module name, and prints expected failures without a traceback."""

    def __init__(self, *args: Any, modules: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.modules:
            return None
        command: click.Command = import_module(f"mirage_ds.cli.{self.modules[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (MirageError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            raise click.ClickException(
                "There is not enough memory. Free some, or crop or reduce the photos, and run the command "
                "again: finished work is kept."
            ) from error


_COMMANDS = [
    "demo",
    "build",
    "train",
    "evaluate",
    "predict",
    "threshold",
    "restore",
    "propose",
    "mask",
    "calibrate",
    "push",
    "info",
    "review",
    "export",
    "remove",
    "clean",
]


@click.group(
    cls=LazyGroup,
    modules={name: name for name in _COMMANDS} | {"import": "importing", "bench": "bench", "study": "study"},
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="mirage-ds")
def main() -> None:
    """Turn photos of good parts into a labelled defect dataset."""
