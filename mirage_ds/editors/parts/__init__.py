"""Whole parts of a product: learning them from the good photos, and getting them wrong."""
