import click

from mirage_ds.cli import LazyGroup


@click.group(
    cls=LazyGroup, modules={name: f"bench_{name}" for name in ("downstream", "masks", "quality", "speed")}
)
def command() -> None:
    """Measure a dataset, a masker or the pipeline's speed."""
