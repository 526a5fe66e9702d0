"""Which kind of defect a catalogue entry means, and which colour."""

import re
from functools import lru_cache

import numpy as np

from mirage_ds.editors.parts.faults import FAULTS, Fault
from mirage_ds.editors.procedural.kinds import KINDS, Kind
from mirage_ds.types import Defect

_ANY_PART = (
    r"an?|the|one|two|of|is|small|large|part|piece|component|element|feature|section|segment|portion|item"
)
"""Words that do not say which part is meant."""
_MATERIAL = r"missing (material|corner|edge|chunk|coating|paint|plating)"
# These need to know what the product's parts are for, whatever other words come with them.
_NEVER = r"wrong(?! colou?r)|incorrect|flip\w*|revers\w*|mis(print|spel|label)\w*"
# Without a region, these are no mark either: a missing hole is not a hole. A double scratch is a scratch.
_ABOUT_PARTS = (
    r"missing|absent|extra|duplicate\w*|rotated|swapped|upside|wrong|mis(plac|align|orient|match)\w*"
)
# A keyword helps a masker to find these, but painting that keyword's kind would give a wrong label.
_NOT_BY_KEYWORD = (
    r"blocked|clogged|bridg\w+|touching|lifted|short|melted|mou?ld|bubble|blister|component|imprint"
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


def kind_of(defect: Defect, *, in_region: bool = False) -> Kind | Fault | None:
    """The name decides; failing that, the first keyword that means a kind.

    The painter cannot tell a cap from a label, so a name with a particular part needs a region to show it.
    """
    if _mentions(defect.name, _NEVER):
        return None
    for fault in FAULTS:
        if _mentions(defect.name, fault.words) and not _mentions(defect.name, _MATERIAL):
            what = re.sub(rf"\b({fault.words}|{_ANY_PART})s?\b", "", _plain(defect.name)).strip()
            if _mentions(defect.name, _ABOUT_PARTS):
                return fault if in_region or not what else None
            is_mark = any(_mentions(defect.name if kind.is_whole else what, kind.words) for kind in KINDS)
            if not what or (in_region and not is_mark):
                return fault
    phrases = (defect.name, *(() if _mentions(defect.name, _NOT_BY_KEYWORD) else defect.keywords))
    return next((kind for phrase in phrases for kind in KINDS if _mentions(phrase, kind.words)), None)


def pigment_of(defect: Defect) -> np.ndarray | None:
    """The colour that the name gives, as RGB from 0 to 1."""
    return next((np.array(rgb) for word, rgb in _PIGMENTS.items() if _mentions(defect.name, word)), None)


@lru_cache(4096)
def _mentions(phrase: str, words: str) -> bool:
    return re.search(rf"\b({words})s?\b", _plain(phrase)) is not None


def _plain(phrase: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", phrase.casefold()))
