"""The stored format: writing, loading, publishing and exporting it."""
