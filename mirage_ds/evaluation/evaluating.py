"""`mirage_ds.evaluate`: how trained models do on real, labelled photos."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mirage_ds import __version__
from mirage_ds.detector.detector import Detector
from mirage_ds.detector.folder import open_listing, read_index, store, updating
from mirage_ds.detector.report import Tested
from mirage_ds.errors import MirageError, unknown
from mirage_ds.evaluation.judging import judge
from mirage_ds.evaluation.page import PAGE_MARK, Product, render_page
from mirage_ds.evaluation.results import Result
from mirage_ds.files import write_atomic
from mirage_ds.sources.real_defects import RealPhoto, find_test_photos
from mirage_ds.sources.survey import absolute
from mirage_ds.text import printable, some

PAGE, RESULTS = "report.html", "results.json"


def evaluate(
    models: str | Path | Sequence[str | Path],
    real: str | Path,
    out: str | Path | None = None,
    category: str | None = None,
    *,
    card: bool = False,
    device: str = "cpu",
) -> list[Result]:
    """Score one model or several on the labelled photos in `real`: a result for each model and category.

    A model is a folder, an ONNX file or a Hub id. `out` gets `report.html` and `results.json`. With `card`,
    each result goes into its model's card. Photos that any of the models was trained on are left out.

        for result in mirage_ds.evaluate(["old", "new"], "checked", "report"):
            print(result.model, result.missed, result.false_alarms)
    """
    places = list(dict.fromkeys([models] if isinstance(models, str | Path) else models))
    root, folder = absolute(Path(real).expanduser()), None if out is None else Path(out).expanduser()
    if not places:
        raise MirageError("Name a model: the --out folder of `mirage-ds train`.")
    if folder:
        _check_out(folder)
    for place in places if card else ():
        read_index(Path(place).expanduser())
    products = []
    for photos, chosen in _paired(places, find_test_photos(root, masks=False), category, root):
        detectors = {
            printable(str(it)): Detector.load(it, name, device=device, workers=1) for it, name in chosen
        }
        judged = judge(detectors, photos, root)
        if not any(tally.answers for tally in judged.tallies.values()):
            causes = [f"a model was trained on {some(judged.trained_on)}"] * bool(judged.trained_on)
            cause = "; ".join([*causes, *list(judged.unreadable.values())[:1]])
            raise MirageError(f"No photo in {real} can test it: {cause}. Give photos that it has not seen.")
        products.append(
            Product([Result.of(name, it, judged) for name, it in detectors.items()], judged.pictures)
        )
    results = [result for product in products for result in product.results]
    if folder:
        if not folder.exists():  # Keeps searches for labels out of it.
            write_atomic(folder / ".mirage", "")
        record = {"mirage-ds": __version__, "results": [result.model_dump() for result in results]}
        write_atomic(folder / RESULTS, json.dumps(record, indent=2) + "\n")
        write_atomic(folder / PAGE, render_page(products))
    for result in results if card else ():
        _into_card(next(Path(it).expanduser() for it in places if printable(str(it)) == result.model), result)
    return results


def _check_out(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise MirageError(f"--out {folder} is a file. Name a folder.")
    for file, mark in ((folder / PAGE, PAGE_MARK), (folder / RESULTS, '"mirage-ds":')):
        if file.exists():
            with file.open("rb") as opened:
                if mark.encode() not in opened.read(400):
                    raise MirageError(f"{file} is in the way. Move it, or use another --out.")


def _categories(place: str | Path) -> list[str]:
    if (file := Path(place).expanduser()).suffix.lower() == ".onnx" and not file.is_dir():
        return [Detector.load(place, workers=1).category]
    return list(open_listing(place).index.categories)


def _paired(
    places: Sequence[str | Path], found: dict[str, list[RealPhoto]], category: str | None, root: Path
) -> Iterator[tuple[list[RealPhoto], list[tuple[str | Path, str]]]]:
    """Each product's photos, with its category in each model. Names matter only where there is a choice."""
    chosen: dict[str, list[tuple[str | Path, str]]] = {name: [] for name in found}
    for place in places:
        names = _categories(place)
        if category is not None and category not in names:
            raise unknown("category", category, names)
        names = names if category is None else [category]
        matches = [(name, name) for name in names if name in found]
        if not matches and len(names) == len(found) == 1:
            matches = [(next(iter(found)), names[0])]
        if not matches:
            raise MirageError(
                f"{root} has photos of {some(list(found))}, and {place} has the categories {some(names)}. "
                "Choose one with --category, and name the folder of its photos."
            )
        for product, name in matches:
            chosen[product].append((place, name))
    return ((found[product], each) for product, each in chosen.items() if each)


def _into_card(folder: Path, result: Result) -> None:
    with updating(folder) as listing:
        files = listing.files(result.category)
        if files.report.sha256 != result.model_sha256:
            raise MirageError(f"{folder} is in model format 1, or has changed meanwhile, so its card stays.")
        tested = Tested(**result.model_dump(include=set(Tested.model_fields)))
        store(folder, result.category, replace(files, report=files.report.but(tested=tested)))
