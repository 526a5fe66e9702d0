"""The optional libraries of the benchmarks."""

from importlib.util import find_spec

from mirage_ds.errors import MirageError


def require(*modules: str) -> None:
    if missing := [name for name in modules if find_spec(name) is None]:
        raise MirageError(
            f"This benchmark needs {', '.join(missing)}. Install mirage-ds with its [bench] extra."
        )
