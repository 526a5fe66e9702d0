"""Failures that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class MirageError(ValueError):
    """An expected failure. Its message names the file or option, the cause and the remedy."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> MirageError:
    """The error for a name that is not among the valid ones: it suggests the nearest and lists them all."""
    names = sorted(valid)
    nearest = get_close_matches(name, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return MirageError(f"Unknown {kind} {name!r}.{hint} Valid: {', '.join(names)}.")
