"""Markdown tables that also read well in a terminal."""

import re
from collections.abc import Sequence


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [[_as_text(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def _as_text(cell: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in cell)
    return re.sub(r"[\\|`*<>\[\]&]", r"\\\g<0>", printable)
