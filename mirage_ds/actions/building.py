"""`mirage-ds build` and `mirage_ds.build`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mirage_ds.actions.recipes import resolve
from mirage_ds.pipeline.running import Built, run_build
from mirage_ds.runtime import using_device


def build(source: Path | str | None = None, *, recipe: Path | str | None = None, **options: Any) -> Built:
    """Build, resume or extend a dataset. The options are those of `mirage-ds build`.

    >>> build("photos", out="photos-synth", count=100).manifest.samples  # doctest: +SKIP
    100
    """
    settings, approved = resolve(recipe, {"source": source, **options})
    with using_device(settings.device):
        built = run_build(
            settings, {name for name, value in options.items() if value is not None}, approved=approved
        )
    if not (settings.push and built.manifest):
        return built
    from mirage_ds.actions.publish import publish

    return replace(
        built, url=publish(built.out, settings.repo, public=settings.public, replace=settings.replace)
    )
