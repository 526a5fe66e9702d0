"""The keyless editor: it studies the good photos, then paints defects with known masks."""

from mirage_ds.editors.procedural.editor import Procedural

__all__ = ["Procedural"]
