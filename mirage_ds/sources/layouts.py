"""What the names of the folders say: each one's category, split, and whether it is good."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from mirage_ds.sources.folders import MASK_SUFFIX, Folder
from mirage_ds.sources.matching import fold, tokens
from mirage_ds.sources.names import VOUCHING, Kind, is_generic, is_serial, kind_of
from mirage_ds.sources.public_sets import AITEX_GOOD, TILE_GOOD, VISA_NORMAL, Listed, visa_split
from mirage_ds.sources.reasons import Cause, Reason

_CONTAINERS = ("images", "photos", "pictures", "data", "dataset")


@dataclass(frozen=True)
class Place:
    """What the names on the way to a folder have said."""

    category: Path
    """The folder that the category of its good photos is named after."""
    settled: bool = False
    """Subfolders belong to that category. Until then, each is a category of its own."""
    good: bool = False
    """A name vouches for the photos."""
    doubt: Reason | None = None
    """They may be defects. A name further down can still vouch for them, unless this is `final`."""
    final: bool = False
    train: bool = False
    split: Path | None = None
    """The held-out folder that it lies in."""
    labels: Path | None = None
    """The folder of labels that it lies in."""
    drawn: bool = False
    """Its pictures are photos with drawing on them."""
    defect: str = ""
    """The name of the folder that the photos were sorted into, as `scratch` beside `good`."""
    product: Path | None = None
    """For held-out and defect photos, the `category` of the good photos that they go with."""
    mirror: Path | None = None
    """A good or training folder whose subfolders are categories, which the subfolders here may repeat."""


@dataclass
class Layout:
    """`products` holds folded names that are categories, whatever else they might mean."""

    products: Collection[str] = ()
    folders: list[Folder] = field(default_factory=list)
    places: dict[Path, Place] = field(default_factory=dict)
    """Of the pictures directly in each folder."""
    visa: dict[Path, list[Listed]] = field(default_factory=dict)

    def visit(self, folder: Folder, place: Place) -> None:
        if (listed := visa_split(folder.path)) is not None:
            self.visa[folder.path] = listed
            return
        children = [(child, self._role(child, place)) for child in folder.folders]
        # A second name for a folder adds nothing, unless it says what the folder is for.
        children = [(it, kind) for it, kind in children if not it.alias or kind in (Kind.GOOD, Kind.TRAIN)]
        place = _recognise(folder, place)
        train = next((child for child, kind in children if kind is Kind.TRAIN), None)
        kept = [child for child, kind in children if kind in VOUCHING]
        # Where good photos have a folder of their own, the rest may be defects.
        rest = place
        if (kept or train) and not place.labels:
            doubt = place.doubt or Reason(Cause.UNSORTED, (train or kept[0]).path)
            rest = replace(place, good=False, doubt=doubt)
        for child, kind in children:
            if kind is Kind.DRAWN or place.drawn:
                inner = replace(place, drawn=True)
            elif place.labels or kind is Kind.LABELS:
                inner = replace(place, labels=place.labels or child.path)
            elif kind is Kind.GOOD:
                inner = _vouch(place)
            elif kind is Kind.TRAIN:
                inner = replace(place, train=True)
            elif kind is Kind.HELD_OUT:
                inner = _hold_out(child, place, train)
            else:
                # Beside `train`, an unknown folder may be another split, even one with a `good` in it.
                final = rest.final or bool(train and not _has_train_good(child))
                inner = _enter(child, kind, replace(rest, final=final), kept)
            self.visit(child, inner)
        if not rest.doubt and any(map(_has_train_good, folder.folders)):
            rest = replace(rest, doubt=Reason(Cause.OVERVIEW))
        self.folders.append(folder)
        self.places[folder.path] = rest

    def _role(self, folder: Folder, place: Place) -> Kind:
        """What its name says, unless its content shows it to be a product or a defect of that name."""
        name, kind = folder.path.name, kind_of(folder.path.name)
        if name == TILE_GOOD:
            return Kind.GOOD_PRODUCT
        if kind is Kind.LABELS:
            stems = {path.stem for path in folder.images}
            with_masks = any(
                MASK_SUFFIX.search(stem) and MASK_SUFFIX.sub("", stem) in stems for stem in stems
            )
            ordinary = with_masks or bool(
                place.split and (place.split.parent / "ground_truth" / name).is_dir()
            )
        else:
            ordinary = (kind in (Kind.GOOD, Kind.DRAWN) and bool(_has(folder, Kind.GOOD))) or (
                kind in (Kind.GOOD, Kind.TRAIN, Kind.DRAWN) and _has_train_good(folder)
            )
        return Kind.OTHER if ordinary or (not place.settled and fold(name) in self.products) else kind


def start(source: Path) -> Place:
    """The place of SOURCE itself. `bottle/train` and `bottle/train/good` are both the category `bottle`."""
    kind = kind_of(source.name)
    if kind is Kind.GOOD and kind_of(source.parent.name) is Kind.TRAIN:
        return Place(source.parent.parent, settled=True, good=True, train=True)
    if kind is Kind.TRAIN and ((source / "good").is_dir() or (source / "Label").is_dir()):
        return Place(source.parent, settled=True, train=True)
    return Place(source, good=kind in VOUCHING or source.name == TILE_GOOD, train=kind is Kind.TRAIN)


def _recognise(folder: Folder, place: Place) -> Place:
    """A folder that is laid out as a public set is one category, at whatever depth it lies."""
    names = {child.path.name for child in folder.folders}
    dagm = any(child.path.name == "Label" for train in _has(folder, Kind.TRAIN) for child in train.folders)
    if _has_train_good(folder) or dagm or {AITEX_GOOD, "Defect_images"} <= names:
        return replace(place, category=folder.path, settled=True)
    if "Data" in names and folder.path.joinpath(*VISA_NORMAL).is_dir():
        question = (
            f"{folder.path} is laid out as VisA, but split_csv/1cls.csv, which tells training photos from "
            f"test photos, is not beside it or lists none of them. Put it back, or name "
            f"{'/'.join(VISA_NORMAL)} as SOURCE to use them all."
        )
        return replace(place, doubt=Reason(Cause.UNCLEAR, folder.path, question), final=True)
    return place


def _vouch(place: Place) -> Place:
    if place.split or place.final:
        return replace(place, good=True, defect="", doubt=place.doubt if place.final else None)
    return replace(place, good=True, doubt=None, defect="", product=None, mirror=None)


def _hold_out(child: Folder, place: Place, train: Folder | None) -> Place:
    if place.split:
        return place
    above = child.path.parent
    product = place.product or (place.category if train or place.good or is_generic(above.name) else above)
    mirror = train.path if train and not place.settled else None
    good = place.good or any(kind_of(word) is Kind.GOOD for word in child.path.name.split("_"))
    return replace(place, split=child.path, product=product, mirror=mirror, good=good)


def _enter(child: Folder, kind: Kind, place: Place, kept: list[Folder]) -> Place:
    """`kept` holds the good folders beside it."""
    name = child.path.name
    if kind is Kind.DEFECT:
        place = replace(
            place, good=False, doubt=place.doubt if place.final else Reason(Cause.NAMED, child.path)
        )
    if kind is Kind.GOOD_PRODUCT:
        place = _vouch(place)
    elif place.mirror and kind is Kind.OTHER and not is_generic(name) and (place.mirror / name).is_dir():
        place = replace(place, product=place.mirror / name, mirror=None)
    elif place.split or place.doubt:
        if kept and not place.product:
            partner = max(kept, key=lambda it: len({*tokens(it.path.name)} & {*tokens(name)})).path
            own = kind_of(partner.name) is not Kind.GOOD and not place.settled
            mirror = None if own or place.settled else partner
            place = replace(place, product=partner if own else place.category, mirror=mirror)
        if not (place.good or place.defect) and (kept or not (is_generic(name) or is_serial(name))):
            place = replace(place, defect=name, product=place.product or place.category)
    if not place.settled and name.lower() not in _CONTAINERS:
        place = replace(place, category=child.path, settled=True)
    return place


def _has(folder: Folder, kind: Kind) -> list[Folder]:
    return [child for child in folder.folders if kind_of(child.path.name) is kind]


def _has_train_good(folder: Folder) -> bool:
    return any(_has(train, Kind.GOOD) for train in _has(folder, Kind.TRAIN))
