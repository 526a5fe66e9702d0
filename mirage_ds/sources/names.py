"""What the name of a folder or file says about the photos in it."""

import re
import unicodedata
from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache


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
    DRAWN = auto()
    """Pictures or arrays that a tool made from the labels: `overlays`, `SegmentationClassVisualization`."""
    OTHER = auto()


VOUCHING = {Kind.GOOD, Kind.GOOD_PRODUCT}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FILLER = _words("image images img imgs photo photos pictures pics part parts sample samples set data only")
_GOOD = _words("good ok okay normal normals nominal pass passed gut io 良品 正常 合格 양품 정상")
_TRAIN = _words("train training trainset")
_HELD_OUT = _words("test tests testing testset val valid validation eval evaluation holdout")
_SPLITS = _GOOD | _words("public private split")
_LABELS = _words(
    "groundtruth gt mask masks label labels annotation annotations segmentationclass segmentationobject"
)
_VERDICT = _words(
    "bad ng nok nio ko notgood notok defect defects defective defected anomaly anomalies anomalous abnormal "
    "fail failed fails failure failures fault faults faulty reject rejects rejected damage damaged "
    "schlecht defekt fehler ausschuss 不良 不良品 異常 异常 缺陷 不合格 불량"
)
_CONDITION = _words(
    "scrap broken scratch scratches scratched crack cracks cracked dent dents dented chipped stained "
    "contamination"
)
"""At the end of a name it is a defect. Before another word it may be a product, as in `stained glass`."""
_DEFECT = _VERDICT | _CONDITION
_DRAWN = _words("vis viz visualization visualisation overlay overlays heatmap heatmaps npy")
_NEGATIONS = _words("no non not without un")
_HASH = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}", re.IGNORECASE)
"""Among a thousand of these, some spell "bad"."""
_MEDIA = _FILLER | _words("default rgb raw original originals dataset jpegimages jpeg jpg png bmp tif tiff")
_COUNTED = _words(
    "cam camera kamera cámara camara caméra カメラ 相机 相機 카메라 камера view station line linie shift "
    "schicht lot batch charge los lote lotto partie ロット 批次 批号 로트 партия roll run serial session "
    "order operator side date day week month year 年 月 日 년 월 일"
)
"""What a number in a name may count. A word that is missing here only makes a build ask."""
_CALENDAR = _words(
    "jan january feb february mar march apr april may jun june jul july aug august sep sept september oct "
    "october nov november dec december monday tuesday wednesday thursday friday saturday sunday"
)


def words_of(name: str) -> list[str]:
    plain = _HASH.sub(" ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[A-Za-z][a-z])(?=[A-Z])", " ", plain).casefold())


def is_bookkeeping(word: str) -> bool:
    return word in _COUNTED or word in _CALENDAR


@lru_cache(4096)
def is_generic(name: str) -> bool:
    """Whether it says only that there are pictures: `images`, `JPEGImages`, `rgb`."""
    return _MEDIA.issuperset(words_of(name)) and not re.search(r"\d", name)


@lru_cache(4096)
def is_serial(name: str) -> bool:
    """Whether it is a date or a number, as of a lot or a camera: `2024-05-01`, `lot 7`, `camA`, `AB1234`."""
    words = [word for word in words_of(name) if word not in _MEDIA]
    code = re.search(r"\d{3}", name) and re.fullmatch(r"[\d_ -]*([A-Z]{1,3}[\d_ -]+)*[A-Z]{0,3}", name)
    letters = [word for word in words if not is_bookkeeping(word)]
    plain = all(len(word) <= 2 and word.isascii() for word in letters)
    # Without a number, `line` or `shift` may be a defect.
    counts = re.search(r"\d", name) or _CALENDAR.intersection(words) or 0 < len(letters) < len(words)
    return bool(code or (plain and counts)) and kind_of(name) is Kind.OTHER


def is_dated(name: str) -> bool:
    """Whether a serial name is surely no part number: it has a date, or says what it counts."""
    date = re.search(r"(?<!\d)(20\d\d[-_. ]?[01]\d[-_. ]?[0-3]\d|\d\d[-_.]\d\d[-_.]20\d\d)(?!\d)", name)
    return is_serial(name) and bool(date or any(map(is_bookkeeping, words_of(name))))


@lru_cache(4096)
def kind_of(name: str) -> Kind:
    words = _resolve_negations([word for word in words_of(name) if word not in _FILLER])
    whole = "".join(words)
    if _DRAWN.intersection(words[-1:]):
        return Kind.DRAWN
    if whole in _DEFECT or _VERDICT.intersection(words) or _CONDITION.intersection(words[-1:]):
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


def hints_at_defect(name: str, product: Collection[str] = ()) -> bool:
    """Whether it has a word for a defect anywhere, other than the words of the `product`'s own name."""
    words = _resolve_negations(words_of(name))
    return kind_of(name) is Kind.DEFECT or bool(_CONDITION.intersection(words).difference(product))


def _resolve_negations(words: list[str]) -> list[str]:
    """`no defect`, `nodefect` and `defect free` become `good`; `not ok` becomes `bad`."""
    resolved: list[str] = []
    for word in words:
        before = resolved[-1] if resolved else ""
        if (before in _NEGATIONS and word in _DEFECT) or (before in _DEFECT and word == "free"):
            resolved[-1] = "good"
        elif (before in _NEGATIONS or before in ("n", "nicht")) and word in _GOOD:
            resolved[-1] = "bad"
        elif (bare := re.sub("^non?|free$", "", word)) != word and len(bare) > 3 and bare in _DEFECT:
            resolved.append("good")
        else:
            resolved.append(word)
    return resolved
