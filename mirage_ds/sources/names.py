"""What the name of a folder or file says about the photos in it."""

import re
import unicodedata
from enum import Enum, auto


class Kind(Enum):
    GOOD = auto()
    """Only says that the photos have no defect: `good`, `OK images`, `defect_free`."""
    GOOD_PRODUCT = auto()
    """Says so, and names something as well: `gear_ok`."""
    TRAIN = auto()
    HELD_OUT = auto()
    """`test`, `val`."""
    LABELS = auto()
    """`ground_truth`, `masks`."""
    DEFECT = auto()
    """Has a word for defects: `bad`, `gear_NG`, `scratched`."""
    OTHER = auto()


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FILLER = _words("image images img imgs photo photos pictures pics part parts sample samples set data only")
_GOOD = _words("good ok okay normal normals nominal pass passed gut io 良品 正常 合格 양품 정상")
_TRAIN = _words("train training trainset")
_HELD_OUT = _words("test tests testing testset val valid validation eval evaluation holdout")
_SPLITS = _GOOD | _words("public private split")
_LABELS = _words("groundtruth gt mask masks label labels annotation annotations")
_DEFECT = _words(
    "bad ng nok nio ko notgood notok defect defects defective defected anomaly anomalies anomalous abnormal "
    "fail failed fails failure failures fault faults faulty reject rejects rejected scrap damage damaged "
    "broken scratch scratches scratched crack cracks cracked dent dents dented chipped stained contamination "
    "schlecht defekt fehler ausschuss 不良 不良品 異常 异常 缺陷 不合格 불량"
)
_NEGATIONS = _words("no non not without un")
_HASH = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}", re.IGNORECASE)
"""Among a thousand of these, some spell "bad"."""


def kind_of(name: str) -> Kind:
    plain = _HASH.sub(" ", unicodedata.normalize("NFKC", name))
    spaced = re.sub(r"(?<=[A-Za-z][a-z])(?=[A-Z])", " ", plain)
    words = [word for word in re.findall(r"[^\W\d_]+", spaced.casefold()) if word not in _FILLER]
    words = _resolve_negations(words)
    whole = "".join(words)
    if whole in _DEFECT or _DEFECT.intersection(words):
        return Kind.DEFECT
    if whole in _LABELS:
        return Kind.LABELS
    # "test tube" is a product, but "gear test" and "test good" are not.
    if words and (words[-1] in _HELD_OUT or (words[0] in _HELD_OUT and _SPLITS.intersection(words))):
        return Kind.HELD_OUT
    if whole in _GOOD or (_GOOD.intersection(words) and set(words) <= _GOOD | _TRAIN):
        return Kind.GOOD
    if whole in _TRAIN:
        return Kind.TRAIN
    return Kind.GOOD_PRODUCT if words and {words[0], words[-1]} & {"good", "ok"} else Kind.OTHER


def _resolve_negations(words: list[str]) -> list[str]:
    """`no defect` and `defect free` become `good`; `not ok` becomes `bad`."""
    resolved: list[str] = []
    for word in words:
        before = resolved[-1] if resolved else ""
        if (before in _NEGATIONS and word in _DEFECT) or (before in _DEFECT and word == "free"):
            resolved[-1] = "good"
        elif (before in _NEGATIONS or before in ("n", "nicht")) and word in _GOOD:
            resolved[-1] = "bad"
        else:
            resolved.append(word)
    return resolved
