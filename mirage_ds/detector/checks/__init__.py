"""The checks that a verdict comes from. To add one, write a `Check` and list it here."""

from mirage_ds.detector.checks.base import Check
from mirage_ds.detector.checks.surface import Surface

CHECKS: tuple[type[Check], ...] = (Surface,)
