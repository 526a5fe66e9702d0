"""How a model does on real photos. Every figure on real defects comes from here."""
