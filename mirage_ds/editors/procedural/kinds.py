"""The kinds of defect: where each happens, how large it is, and how often."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mirage_ds.editors.procedural import damage, deposits, lines, parts
from mirage_ds.editors.procedural.canvas import Canvas
from mirage_ds.editors.procedural.finish import Finish
from mirage_ds.editors.procedural.sites import Site


@dataclass(frozen=True)
class Kind:
    name: str
    description: str
    words: str
    """A regular expression for the words that mean this kind."""
    draw: Callable[[Canvas, np.random.Generator], None]
    radius: tuple[float, float]
    """The least and the greatest, as shares of the square root of a part's area."""
    bulk: float
    """A typical mark's area, in squared radii."""
    skew: tuple[float, float] = (1.15, 1.4)
    """The beta distribution of the radius's logarithm between its limits."""
    share: float = 1
    """How often it is painted, relative to the others, when there is no catalogue."""
    typical_of: tuple[Finish, ...] = ()
    """On these it is painted more often."""
    faint: float = 0
    """The share of marks that are toned down, at most to what just shows."""
    sites: tuple[Site, ...] = (Site.SURFACE,)
    finishes: tuple[Finish, ...] = tuple(Finish)
    reach: float = 1.25
    """How far from its centre it may draw, in radii."""
    overhang: float = 0.25
    """The share of its mask that may lie beside the product."""
    brittle: bool = False
    """Whether it is a break, which runs further in glass."""
    structural: bool = False
    """Whether it happens to a whole piece of the product."""

    @property
    def is_patch(self) -> bool:
        """As opposed to a line, a scatter or a piece."""
        return self.bulk > 0.5 and not self.structural

    @property
    def needs(self) -> str:
        return " or ".join(site.value for site in dict.fromkeys(self.sites))


_NOT_GLOSSY = tuple(finish for finish in Finish if finish is not Finish.GLOSSY)
_structural = partial(
    Kind,
    radius=(0.03, 0.26),
    bulk=0.8,
    sites=(Site.LIMB, Site.FEATURE),
    reach=2.2,
    overhang=0.38,
    structural=True,
    share=0.7,
)

# A name with the words of two kinds means the earlier one: a "rust stain" is corrosion.
KINDS = (
    Kind(
        "corrosion",
        "A grainy crust of rust or oxide has spread over the surface.",
        r"corro\w+|rust(y|ed)?|oxid\w+|tarnish\w*|verdigris",
        deposits.corrosion,
        radius=(0.025, 0.2),
        bulk=1.3,
        faint=0.6,
        share=0.5,
        finishes=(Finish.METALLIC,),
    ),
    Kind(
        "burn",
        "A charred spot is ringed by a brown scorch.",
        r"burn(t|ed)?|scorch\w*|char(red|ring)?|singed?|overheat\w*",
        deposits.burn,
        radius=(0.02, 0.16),
        bulk=1.3,
        faint=0.5,
        share=0.5,
        finishes=_NOT_GLOSSY,
    ),
    Kind(
        "crack",
        "A jagged, branching crack runs through the material.",
        r"crack(ed|ing)?|fissure|split|craz(e|ed|ing)|tear|torn|hairline fracture",
        lines.crack,
        radius=(0.07, 0.33),
        bulk=0.15,
        faint=0.5,
        share=2,
        typical_of=(Finish.METALLIC,),
        sites=(Site.SURFACE, Site.END, Site.END),
        reach=2,
        skew=(1.5, 1),
    ),
    Kind(
        "scratch",
        "A thin groove with a lit and a shaded wall is scored into the surface.",
        r"scratch(ed|es)?|scor(e|ed|ing)|goug(e|ed)|scrap(e|ed)|cut|slit|slash",
        lines.scratch,
        radius=(0.05, 0.35),
        bulk=0.15,
        faint=0.6,
        share=1.5,
    ),
    Kind(
        "chip",
        "A piece has broken out of the outline.",
        # Before another noun, or lodged somewhere, a chip is a thing and not a gap.
        r"(?<!lodged )(?<!metal )chips?(?=$| (on|in|at|out|off) )|chipp(ed|ing)|nick(ed)?|notch(ed)?|chunk"
        r"|broken (edge|corner|tip)|missing (material|corner|edge)",
        damage.chip,
        radius=(0.04, 0.3),
        bulk=0.7,
        share=1.5,
        sites=(Site.END, Site.END, Site.RIM, Site.THIN, Site.LIMB),
        overhang=0.35,
        brittle=True,
    ),
    Kind(
        "fray",
        "The material is torn into loose strands that splay out.",
        r"fray(ed|ing)?|splay(ed)?|fuzz(y)?|unravel\w*|(bent|flared) bristle",
        lines.fray,
        radius=(0.12, 0.55),
        bulk=1,
        share=3,
        sites=(Site.OUTLINE, Site.DETAIL),
        finishes=(Finish.FIBROUS,),
        overhang=0.38,
        skew=(1.3, 1),
    ),
    Kind(
        "fracture",
        "A flake has broken away and left a rough, faceted face.",
        r"fractur(e|ed)|broken|break(age)?|spall\w*|shatter\w*|flak(ed|ing)",
        damage.fracture,
        radius=(0.06, 0.65),
        bulk=0.7,
        sites=(Site.DETAIL, Site.DETAIL, Site.SURFACE),
        skew=(1.6, 1),
        share=1.5,
        typical_of=(Finish.GLOSSY,),
        brittle=True,
    ),
    Kind(
        "hole",
        "A dark pit or puncture opens in the surface.",
        r"(pin|blow|worm)?hole|pit(ted|ting)?|punctur(e|ed)|pore|porosity|void|cavity|poke|perforation",
        damage.hole,
        radius=(0.01, 0.08),
        bulk=1.6,
        faint=0.2,
        share=1.5,
    ),
    Kind(
        "dent",
        "The surface is pressed into a smooth hollow.",
        r"dent(ed)?|indent(ation)?|ding|dimple|depression|sink mark",
        damage.dent,
        radius=(0.03, 0.15),
        bulk=1.3,
        share=0.5,
        finishes=_NOT_GLOSSY,
    ),
    Kind(
        "bend",
        "Part of the product is bent or pushed out of place.",
        r"ben[dt]|warp(ed|ing|age)?|deform\w*|displace(d|ment)|squeez(e|ed)|kink(ed)?|distort\w*|crushed",
        parts.bend,
        radius=(0.05, 0.3),
        bulk=0.6,
        share=0.7,
        sites=(Site.LIMB, Site.LIMB, Site.LIMB, Site.END),
        reach=1.7,
        finishes=_NOT_GLOSSY,
        overhang=0.42,
    ),
    Kind(
        "burr",
        "A crumpled lip of the material stands out from an edge.",
        r"burr(ed)?|flash(ing)?",
        damage.burr,
        radius=(0.035, 0.14),
        bulk=0.9,
        share=0.7,
        sites=(Site.OUTLINE,),
        finishes=(Finish.METALLIC, Finish.PLAIN),
        overhang=0.38,
    ),
    Kind(
        "wear",
        "A patch has lost its finish and is rubbed smooth.",
        r"wear|worn|abra(sion|ded)|scuff(ed|ing)?|rub(bed)?|(missing|peeled) (coating|paint|plating)",
        damage.wear,
        radius=(0.04, 0.55),
        bulk=1.6,
        faint=0.3,
        share=3,
        typical_of=(Finish.METALLIC,),
        skew=(1.7, 1),
        sites=(Site.SURFACE, Site.SURFACE, Site.DETAIL),
    ),
    Kind(
        "fibre",
        "A stray hair or thread lies on the product.",
        r"fib(re|er)|hair|lint|(loose|stray|foreign) (thread|strand|wire)|^thread$",
        lines.fibre,
        radius=(0.06, 0.35),
        bulk=0.15,
        faint=0.3,
    ),
    Kind(
        "particles",
        "Crumbs of foreign matter are scattered on the surface.",
        r"particle|dust|speck(le)?|crumb|grit|swarf|s?platter|spatter",
        deposits.particles,
        radius=(0.04, 0.16),
        bulk=0.3,
        faint=0.2,
        share=0.5,
        typical_of=(Finish.PLAIN,),
    ),
    Kind(
        "stain",
        "A liquid has soaked in and discoloured the surface.",
        r"stain(ed|ing)?|discolou?r\w*|blotch(es)?|smudge|ink|^colou?r$"
        r"|(colou?r|water|oil|dark|black|white|brown|dye|paint) (spot|mark|patch|splash)",
        deposits.stain,
        radius=(0.015, 0.35),
        bulk=1.4,
        faint=0.8,
        typical_of=(Finish.PLAIN,),
    ),
    Kind(
        "residue",
        "Glue, oil or paste has run over a face of the product.",
        r"residue|glue|adhesive|oil|grease|liquid|spill|puddle|smear|drop(let)?",
        deposits.residue,
        radius=(0.05, 0.55),
        bulk=1.2,
        faint=0.6,
        skew=(1.4, 1),
        typical_of=(Finish.GLOSSY,),
    ),
    Kind(
        "contamination",
        "A lump or scrap of foreign matter lies on the product.",
        r"contamina\w+|foreign|debris|dirt(y)?|inclusion",
        deposits.contamination,
        radius=(0.015, 0.25),
        bulk=1.4,
        faint=0.3,
        typical_of=(Finish.GLOSSY, Finish.FIBROUS),
    ),
    _structural("missing_part", "A piece of the product is gone.", r"missing|absent", parts.missing_part),
    _structural(
        "doubled_part",
        "A piece of the product is there twice.",
        r"doubled?|extra|duplicat\w+|additional|surplus",
        parts.doubled_part,
        sites=(Site.LIMB, Site.FEATURE, Site.PART),
        share=1.2,
    ),
    _structural(
        "misplaced_part",
        "A piece of the product is out of its place.",
        r"(mis|dis)(plac|align|orient)\w*|shifted|rotated|skewed|out of (place|position)",
        parts.misplaced_part,
    ),
)
