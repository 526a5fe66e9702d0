"""The kinds of defect that are drawn, and where each happens."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mirage_ds.editors.procedural import damage, deposits, lines, whole
from mirage_ds.editors.procedural.canvas import Canvas
from mirage_ds.editors.procedural.sites import Site

PATCH, LINE = (0.006, 0.3), (0.025, 0.45)
"""The least and the greatest radius of such a mark, as shares of the square root of a part's area."""


@dataclass(frozen=True)
class Kind:
    name: str
    description: str
    words: str
    """A regular expression for the words that mean this kind."""
    draw: Callable[[Canvas, np.random.Generator], None]
    radius: tuple[float, float] = PATCH
    bulk: float = 1.4
    """A typical mark's area, in squared radii."""
    sites: tuple[Site, ...] = (Site.SURFACE,)
    reach: float = 1.25
    """How far from its centre it may draw, in radii."""
    overhang: float = 0.25
    """The share of its mask that may lie beside the product."""
    moves: bool = False
    """Whether material moves or goes. Such a mark cannot be made fainter or stronger."""
    on_request: bool = False
    """Whether it needs a certain material, so that only a catalogue asks for it."""

    @property
    def is_patch(self) -> bool:
        """As opposed to a line or a scatter."""
        return self.bulk > 0.5

    @property
    def is_whole(self) -> bool:
        return Site.PART in self.sites

    @property
    def needs(self) -> str:
        return " or ".join(site.value for site in dict.fromkeys(self.sites))


# A name with the words of two kinds means the earlier one: a "rust stain" is corrosion.
KINDS = (
    Kind(
        "broken_through",
        "The part has broken right through, and the ground shows in the gap.",
        r"broken (through|apart|in (two|half))|snapped|severed",
        whole.broken_through,
        sites=(Site.PART,),
        overhang=0.4,
        moves=True,
    ),
    Kind(
        "stacked_part",
        "A second part lies on the first.",
        r"stacked|stuck together|double feed",
        whole.stacked,
        sites=(Site.PART,),
        overhang=0.38,
        moves=True,
    ),
    Kind(
        "corrosion",
        "A grainy crust of rust or oxide has spread over the surface.",
        r"corro\w+|rust(y|ed)?|oxid\w+|tarnish\w*|verdigris",
        deposits.corrosion,
    ),
    Kind(
        "burn",
        "A charred spot is ringed by a brown scorch.",
        r"burn(t|ed)?|scorch\w*|char(red|ring)?|singed?|overheat\w*",
        deposits.burn,
    ),
    Kind(
        "crack",
        "A jagged, branching crack runs through the material.",
        r"crack(ed|ing)?|fissure|split|craz(e|ed|ing)|tear|torn|hairline fracture",
        lines.crack,
        radius=LINE,
        bulk=0.15,
        sites=(Site.SURFACE, Site.END, Site.END),
        reach=2,
    ),
    Kind(
        "scratch",
        "A thin groove with a lit and a shaded wall is scored into the surface.",
        r"scratch(ed|es)?|scor(e|ed|ing)|goug(e|ed)|scrap(e|ed)|cut|slit|slash",
        lines.scratch,
        radius=LINE,
        bulk=0.15,
    ),
    Kind(
        "chip",
        "A piece has broken out of the outline.",
        # Before another noun, or lodged somewhere, a chip is a thing and not a gap.
        r"(?<!lodged )(?<!metal )chips?(?=$| (on|in|at|out|off) )|chipp(ed|ing)|nick(ed)?|notch(ed)?|chunk"
        r"|broken (edge|corner|tip)|missing (material|corner|edge)",
        damage.chip,
        radius=(0.025, 0.3),
        bulk=0.7,
        sites=(Site.END, Site.END, Site.RIM, Site.THIN, Site.LIMB),
        overhang=0.35,
        moves=True,
    ),
    Kind(
        "fray",
        "The material is torn into loose strands that splay out.",
        r"fray(ed|ing)?|splay(ed)?|fuzz(y)?|unravel\w*|(bent|flared) bristle",
        lines.fray,
        radius=(0.08, 0.5),
        bulk=1,
        sites=(Site.OUTLINE, Site.DETAIL),
        overhang=0.38,
        on_request=True,
    ),
    Kind(
        "fracture",
        "A flake has broken away and left a rough, faceted face.",
        r"fractur(e|ed)|broken|break(age)?|spall\w*|shatter\w*|flak(ed|ing)",
        damage.fracture,
        radius=(0.02, 0.45),
        bulk=0.7,
        sites=(Site.DETAIL, Site.DETAIL, Site.SURFACE),
    ),
    Kind(
        "hole",
        "A dark pit or puncture opens in the surface.",
        r"(pin|blow|worm)?hole|pit(ted|ting)?|punctur(e|ed)|pore|porosity|void|cavity|poke|perforation",
        damage.hole,
        radius=(0.006, 0.12),
    ),
    Kind(
        "dent",
        "The surface is pressed into a smooth hollow.",
        r"dent(ed)?|indent(ation)?|ding|dimple|depression|sink mark",
        damage.dent,
        radius=(0.02, 0.2),
        moves=True,
    ),
    Kind(
        "bend",
        "A thin or protruding section of the product is bent.",
        r"ben[dt]|displace(d|ment)|kink(ed)?",
        whole.bend,
        radius=(0.08, 0.45),
        bulk=0.5,
        sites=(Site.LIMB, Site.LIMB, Site.THIN),
        reach=1.7,
        overhang=0.42,
        moves=True,
    ),
    Kind(
        "crease",
        "The surface is folded along a line.",
        r"creas(e|ed)|fold(ed)?|wrinkl(e|ed)|warp(ed|ing|age)?|deform\w*|squeez(e|ed)|distort\w*|crushed",
        whole.crease,
        radius=LINE,
        bulk=0.3,
    ),
    Kind(
        "burr",
        "A crumpled lip of the material stands out from an edge.",
        r"burr(ed)?|flash(ing)?",
        damage.burr,
        radius=(0.025, 0.14),
        bulk=0.9,
        sites=(Site.OUTLINE,),
        overhang=0.38,
        moves=True,
    ),
    Kind(
        "wear",
        "A patch has lost its finish and is rubbed smooth.",
        r"wear|worn|abra(sion|ded)|scuff(ed|ing)?|rub(bed)?|(missing|peeled) (coating|paint|plating)",
        damage.wear,
        sites=(Site.SURFACE, Site.SURFACE, Site.DETAIL),
    ),
    Kind(
        "fibre",
        "A stray hair or thread lies on the product.",
        r"fib(re|er)|hair|lint|(loose|stray|foreign) (thread|strand|wire)|^thread$",
        lines.fibre,
        radius=LINE,
        bulk=0.15,
    ),
    Kind(
        "particles",
        "Crumbs of foreign matter are scattered on the surface.",
        r"particle|dust|speck(le)?|crumb|grit|swarf|s?platter|spatter",
        deposits.particles,
        radius=(0.025, 0.3),
        bulk=0.3,
    ),
    Kind(
        "stain",
        "A liquid has soaked in and discoloured the surface.",
        r"stain(ed|ing)?|discolou?r\w*|blotch(es)?|smudge|ink|^colou?r$"
        r"|(colou?r|water|oil|dark|black|white|brown|dye|paint) (spot|mark|patch|splash)",
        deposits.stain,
    ),
    Kind(
        "residue",
        "Glue, oil or paste has run over a face of the product.",
        r"residue|glue|adhesive|oil|grease|liquid|spill|puddle|smear|drop(let)?",
        deposits.residue,
    ),
    Kind(
        "contamination",
        "A lump or scrap of foreign matter lies on the product.",
        r"contamina\w+|foreign|debris|dirt(y)?|inclusion",
        deposits.contamination,
    ),
    Kind(
        "streak",
        "A long, straight band is lighter or darker than the surface beside it.",
        r"streak|stripe|(die|roller) (line|mark)",
        lines.streak,
        radius=(0.1, 0.7),
        bulk=0.1,
    ),
)
