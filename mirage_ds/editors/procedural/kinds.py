"""The kinds of defect, and which one a catalogue entry means."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mirage_ds.editors.procedural import damage, deposits, lines
from mirage_ds.editors.procedural.canvas import Canvas
from mirage_ds.types import Defect

Site = Literal["surface", "outline", "edges"]
"""Anywhere on the product, on its outline, or where it has edges of its own."""


@dataclass(frozen=True)
class Kind:
    name: str
    description: str
    words: str
    """A regular expression for the words that mean this kind."""
    draw: Callable[[Canvas, np.random.Generator], None]
    radius: tuple[float, float]
    """The least and the greatest, as shares of the square root of the product's area."""
    sites: tuple[Site, ...] = ("surface",)
    overhang: float = 0.25
    """The share of its mask that may lie beside the product."""


# A name with the words of two kinds means the earlier one: a "rust stain" is corrosion.
KINDS = (
    Kind(
        "corrosion",
        "A grainy crust of rust or oxide has spread over the surface.",
        r"corro\w+|rust(y|ed)?|oxid\w+|tarnish\w*|verdigris",
        deposits.corrosion,
        (0.05, 0.3),
    ),
    Kind(
        "burn",
        "A charred spot is ringed by a brown scorch.",
        r"burn(t|ed)?|scorch\w*|char(red|ring)?|singed?|overheat\w*",
        deposits.burn,
        (0.04, 0.25),
    ),
    Kind(
        "crack",
        "A jagged, branching crack runs through the material.",
        r"crack(ed|ing)?|fissure|split|craz(e|ed|ing)|tear|torn|hairline fracture",
        lines.crack,
        (0.08, 0.45),
        ("surface", "surface", "outline"),
    ),
    Kind(
        "scratch",
        "A thin groove with a lit and a shaded wall is scored into the surface.",
        r"scratch(ed|es)?|scor(e|ed|ing)|goug(e|ed)|scrap(e|ed)|cut|slit|slash",
        lines.scratch,
        (0.08, 0.45),
    ),
    Kind(
        "chip",
        "A piece has broken out of the outline.",
        # Before another noun, or lodged somewhere, a chip is a thing and not a gap.
        r"(?<!lodged )(?<!metal )chips?(?=$| (on|in|at|out|off) )|chipp(ed|ing)|nick(ed)?|notch(ed)?|chunk"
        r"|broken (edge|corner|tip)|missing (material|corner|edge)",
        damage.chip,
        (0.05, 0.3),
        ("outline",),
        overhang=0.55,
    ),
    Kind(
        "fray",
        "The material is torn into loose strands that splay out.",
        r"fray(ed|ing)?|splay(ed)?|fuzz(y)?|unravel\w*|(bent|flared) bristle",
        lines.fray,
        (0.16, 0.5),
        ("outline", "edges"),
        overhang=0.55,
    ),
    Kind(
        "fracture",
        "A flake has broken away and left a rough, faceted face.",
        r"fractur(e|ed)|broken|break(age)?|spall\w*|shatter\w*|flak(ed|ing)",
        damage.fracture,
        (0.18, 0.65),
        ("edges", "edges", "surface"),
    ),
    Kind(
        "hole",
        "A dark pit or puncture opens in the surface.",
        r"(pin|blow|worm)?hole|pit(ted|ting)?|punctur(e|ed)|pore|porosity|void|cavity|poke|perforation",
        damage.hole,
        (0.006, 0.12),
    ),
    Kind(
        "dent",
        "The surface is pressed into a smooth hollow.",
        r"dent(ed)?|indent(ation)?|ding|dimple|depression|sink mark",
        damage.dent,
        (0.05, 0.22),
    ),
    Kind(
        "bend",
        "Part of the product is bent or pushed out of place.",
        r"ben[dt]|warp(ed|ing|age)?|deform\w*|displace(d|ment)|squeez(e|ed)|kink(ed)?|distort\w*|crushed",
        damage.bend,
        (0.14, 0.34),
        ("outline", "edges", "edges"),
        overhang=0.55,
    ),
    Kind(
        "wear",
        "A patch has lost its finish and is rubbed smooth.",
        r"wear|worn|abra(sion|ded)|scuff(ed|ing)?|rub(bed)?|(missing|peeled) (coating|paint|plating)",
        damage.wear,
        (0.18, 0.65),
    ),
    Kind(
        "fibre",
        "A stray hair or thread lies on the product.",
        r"fib(re|er)|hair|lint|(loose|stray|foreign) (thread|strand|wire)|^thread$",
        lines.fibre,
        (0.1, 0.4),
    ),
    Kind(
        "particles",
        "Crumbs of foreign matter are scattered on the surface.",
        r"particle|dust|speck(le)?|crumb|grit|swarf|s?platter|spatter",
        deposits.particles,
        (0.06, 0.25),
    ),
    Kind(
        "stain",
        "A liquid has soaked in and discoloured the surface.",
        r"stain(ed|ing)?|discolou?r\w*|blotch(es)?|smudge|ink|^colou?r$"
        r"|(colou?r|water|oil|dark|black|white|brown|dye|paint) (spot|mark|patch|splash)",
        deposits.stain,
        (0.04, 0.4),
    ),
    Kind(
        "residue",
        "Glue, oil or paste has run over a face of the product.",
        r"residue|glue|adhesive|oil|grease|liquid|spill|puddle|smear|drop(let)?",
        deposits.residue,
        (0.18, 0.6),
    ),
    Kind(
        "contamination",
        "A lump or scrap of foreign matter lies on the product.",
        r"contamina\w+|foreign|debris|dirt(y)?|inclusion",
        deposits.contamination,
        (0.03, 0.28),
    ),
)

# These need to know what the product's parts are, whatever other words come with them.
_ABOUT_PARTS = (
    r"missing(?! (material|corner|edge|chunk|coating|paint|plating))|absent|extra|duplicate\w*|wrong"
    r"|incorrect|swap\w*|flip\w*|revers\w*|rotated|upside|mis(plac|align|print|spel|orient|label)\w*"
)
# A keyword helps a masker to find these, but painting that keyword's kind would give a wrong label.
_NOT_BY_KEYWORD = (
    r"blocked|clogged|bridg\w+|touching|lifted|short|melted|mou?ld|bubble|blister|burr|flash|component|imprint"
    r"|stripped|lodged"
)
_PIGMENTS = {
    "black": (0.06, 0.06, 0.06),
    "dark": (0.12, 0.1, 0.09),
    "white": (1, 1, 1),
    "gr[ae]y": (0.5, 0.5, 0.5),
    "red": (0.8, 0.1, 0.1),
    "orange": (0.95, 0.5, 0.1),
    "yellow": (0.95, 0.85, 0.15),
    "green": (0.15, 0.6, 0.25),
    "blue": (0.12, 0.25, 0.8),
    "brown": (0.45, 0.27, 0.12),
    "rust[y]?": (0.6, 0.3, 0.12),
}


def kind_of(defect: Defect) -> Kind | None:
    """The name decides; failing that, the first keyword that means a kind."""
    if _mentions(defect.name, _ABOUT_PARTS):
        return None
    phrases = (defect.name, *(() if _mentions(defect.name, _NOT_BY_KEYWORD) else defect.keywords))
    return next((kind for phrase in phrases for kind in KINDS if _mentions(phrase, kind.words)), None)


def pigment_of(defect: Defect) -> np.ndarray | None:
    """The colour that the name gives, as RGB from 0 to 1."""
    return next((np.array(rgb) for word, rgb in _PIGMENTS.items() if _mentions(defect.name, word)), None)


def _mentions(phrase: str, words: str) -> bool:
    plain = " ".join(re.findall(r"[^\W\d_]+", phrase.casefold()))
    return re.search(rf"\b({words})s?\b", plain) is not None
