"""Telling photos from the pictures that accompany them: masks and measurements."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mirage_ds.iterating import grouped
from mirage_ds.sources.flatness import Look
from mirage_ds.sources.folders import MASK_SUFFIX
from mirage_ds.sources.labels.marks import Mark
from mirage_ds.sources.layouts import Place
from mirage_ds.sources.looks import LARGE, Looks
from mirage_ds.sources.matching import Index, tokens
from mirage_ds.sources.names import Kind, kind_of
from mirage_ds.sources.reasons import Cause, Reason
from mirage_ds.sources.tiff import is_measurement


@dataclass
class Companions:
    reasons: dict[Path, Reason] = field(default_factory=dict)
    """Every picture that is no photo."""
    links: list[tuple[Path, Mark | None, list[Path]]] = field(default_factory=list)
    """A mask, what it marks unless it is known to be blank, and the photos it may belong to."""
    strays: list[Path] = field(default_factory=list)
    """What looks like a mask, and belongs to no photo by its name."""


def find_companions(
    root: Path,
    pictures: Sequence[Path],
    examined: Collection[Path],
    places: Mapping[Path, Place],
    looks: Looks,
) -> Companions:
    """Only the `examined` ones are opened."""
    found = Companions()
    vouched = {folder for folder, place in places.items() if place.good}

    def photos(without: Collection[Path] = ()) -> list[Path]:
        return [path for path in pictures if path not in found.reasons and path not in without]

    named = [path for path in pictures if places[path.parent].labels] + _with_their_photos(pictures)
    found.reasons = dict.fromkeys(named, Reason(Cause.MASK))
    drawn = looks.drawn(path for path in photos() if path in examined)
    # A flat photo can have a mask on black, but only a photo with grain can have one on another colour.
    for look, others in ((Look.MASK, {it for it in drawn if drawn[it] is Look.MASK}), (Look.FLAT, drawn)):
        if candidates := [path for path in drawn if drawn[path] is look]:
            _pair_drawn(candidates, Index(photos(others), vouched), looks, found)
    if unpaired := [path for path in drawn if drawn[path] is Look.MASK and path not in found.reasons]:
        _find_strays(unpaired, photos(drawn), looks, found, vouched)
    _find_measurements([path for path in photos() if path in examined], found)

    index = Index(photos(), vouched)
    for mask in dict.fromkeys(named):
        # Outside SOURCE, a mask may as well be that of another photo, so its name and shape must both fit.
        outside = not mask.is_relative_to(root)
        owners = [it for it in index.of_mask(mask) if not outside or _fits_well(it, mask, looks)]
        mark = _named_mark(mask, looks, examined) if owners else None
        if mark and not mark.is_mask:  # Or it is a photo, of a product that is called mask or label.
            owners = [it for it in owners if it.parent not in vouched or it.parent == mask.parent]
        found.links.append((mask, mark, owners))
        found.strays += [mask] * (not (owners or outside) and mask in examined)
    return found


def _fits_well(photo: Path, mask: Path, looks: Looks) -> bool:
    (short, long), (other_short, other_long) = looks.size(photo), looks.size(mask)
    alike = abs(long * other_short - other_long * short) < 0.02 * short * other_short
    return alike and {*tokens(photo.stem)} <= {*tokens(str(mask))}


def _with_their_photos(pictures: Sequence[Path]) -> list[Path]:
    """Those named as the mask of a picture beside them."""
    suffixed = [path for path in pictures if MASK_SUFFIX.search(path.stem)]
    stems = {(path.parent, path.stem) for path in pictures} if suffixed else set()
    return [path for path in suffixed if (path.parent, MASK_SUFFIX.sub("", path.stem)) in stems]


def _named_mark(mask: Path, looks: Looks, examined: Collection[Path]) -> Mark:
    """What is named as a mask may be an overlay, which has no region to read."""
    busy = mask in examined and looks.density(mask) >= 1 and any(looks.size(mask))
    return Mark(mask) if busy and looks.content(mask).figure == 1 else Mark.of_mask(mask)


def _pair_drawn(candidates: Sequence[Path], index: Index, looks: Looks, found: Companions) -> None:
    def owners(mask: Path) -> list[Path]:
        return [
            it for it in index.of_mask(mask) if it.parent == mask.parent or looks.size(it) == looks.size(mask)
        ]

    for (folder, _), group in grouped(((it.parent, it.suffix), it) for it in candidates).items():
        pairs = {mask: photos for mask in group if (photos := owners(mask))}
        if not pairs:
            continue
        probes = sorted(pairs, key=looks.density)
        least, most = (looks.content(probes[place]) for place in (0, -1))
        twins = {mask for mask, (photo, *_) in pairs.items() if photo.with_suffix("") == mask.with_suffix("")}
        # On another colour than black, a large figure is a part against the light, and none a plain surface.
        if most.look is Look.FLAT and (not most.figure or least.figure >= LARGE):
            pairs = {mask: pairs[mask] for mask in twins}
        if kind_of(folder.name) is Kind.GOOD and most.figure:
            pairs = {mask: photos for mask, photos in pairs.items() if photos[0].parent == folder}
        for mask, photos in pairs.items():
            blank = most.look is Look.FLAT and most.figure and not looks.content(mask).figure
            found.reasons[mask] = Reason(Cause.MASK, photos[0])
            found.links.append((mask, None if blank else Mark.of_mask(mask), photos))


def _find_strays(
    unpaired: Sequence[Path],
    photos: Sequence[Path],
    looks: Looks,
    found: Companions,
    vouched: Collection[Path],
) -> None:
    """Bright figures on black are photos, unless the pictures around them are of another kind."""
    beside = grouped((photo.parent, photo) for photo in photos)
    with_masks = {mask.parent for mask, _, _ in found.links}
    for folder, group in grouped((path.parent, path) for path in unpaired).items():
        if folder in beside:
            are_masks = not looks.content(min(beside[folder], key=looks.density)).on_black
        else:
            small = 0 < looks.content(max(group, key=looks.density)).figure < LARGE
            are_masks = folder in with_masks or (bool(photos) and small and folder not in vouched)
        for path in group if are_masks else ():
            blank = not looks.content(path).figure
            found.reasons[path] = Reason(Cause.BLANK if blank else Cause.MASK)
            found.strays += [path] * (not blank)


def _find_measurements(pictures: Sequence[Path], found: Companions) -> None:
    """Floating-point files named as a photo in their folder or the next one, such as `xyz/` beside `rgb/`."""
    for namesakes in grouped(((path.parent.parent, path.stem), path) for path in pictures).values():
        tiffs = [path for path in namesakes if len(namesakes) > 1 and path.suffix.lower().startswith(".tif")]
        if len(measured := list(filter(is_measurement, tiffs))) < len(namesakes):
            found.reasons |= dict.fromkeys(measured, Reason(Cause.MEASUREMENT))
