"""From a before/after pair to a mask and a published image."""
