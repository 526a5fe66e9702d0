"""Measurements: downstream segmentation, masks, image quality, speed and the realism study."""
