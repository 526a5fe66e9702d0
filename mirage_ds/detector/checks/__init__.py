"""The checks that a verdict comes from. To add one, write a `Check` and list it at the end here."""

from mirage_ds.detector.checks.amounts import Amounts
from mirage_ds.detector.checks.base import Check
from mirage_ds.detector.checks.colour import Colour
from mirage_ds.detector.checks.layout import Layout
from mirage_ds.detector.checks.surface import Surface

CHECKS: tuple[type[Check], ...] = (Surface, Layout, Amounts, Colour)
