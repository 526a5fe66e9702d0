"""Defect catalogues, and the models that propose them."""
