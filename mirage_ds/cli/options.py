"""Click options made from the fields of `Settings`, so that a flag means the same in every command."""

from collections.abc import Callable, Iterable
from typing import Any

import click

from mirage_ds.runtime import using_device
from mirage_ds.settings import Settings


def settings_options[F: Callable[..., Any]](names: Iterable[str]) -> Callable[[F], F]:
    """A flag that is left out arrives as None. Values arrive as typed; `settings.validate` checks them."""

    def decorate(function: F) -> F:
        for name in reversed(list(names)):
            function = _option(name)(function)
        return function

    return decorate


def device_option[F: Callable[..., Any]](function: F) -> F:
    """--device, which holds while the command runs. The command is not passed it."""

    def choose(context: click.Context, _: click.Parameter, name: str | None) -> None:
        context.with_resource(using_device(name))

    text = Settings.model_fields["device"].description
    return click.option("--device", metavar="D", help=text, callback=choose, expose_value=False)(function)


def _option[F: Callable[..., Any]](name: str) -> Callable[[F], F]:
    field, flag = Settings.model_fields[name], name.replace("_", "-")
    if field.annotation is bool:
        return click.option(f"--{flag}/--no-{flag}", default=None, help=field.description)
    default = f" Default: {field.default}." if field.default not in (None, ()) else ""
    return click.option(
        f"--{flag}", metavar=field.title, multiple=field.default == (), help=f"{field.description}{default}"
    )
