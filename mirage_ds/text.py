"""Names and tables for messages, prompts and reports."""

import re
from collections.abc import Sequence


def printable(name: str) -> str:
    """A file name as valid UTF-8: a byte of another encoding becomes %XX."""
    return re.sub("[\ud800-\udfff]", lambda match: f"%{ord(match[0]) & 0xFF:02X}", name)


def one_line(value: object) -> str:
    """Without what could steer a terminal, or end a line of a card or a table."""
    return "".join(character if character.isprintable() else " " for character in str(value))


def some(names: Sequence[object], shown: int = 5) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return printable(", ".join(map(str, names[:shown]))) + more


def in_words(name: str) -> str:
    """`metal_nut` as a model should read it."""
    return " ".join(name.replace("_", " ").split())


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """One that also reads well in a terminal."""
    lines = [[_as_text(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def _as_text(cell: str) -> str:
    return re.sub(r"[\\|`*<>\[\]&]", r"\\\g<0>", one_line(cell))
