"""`mirage-ds mask`: masks for a table of before/after files."""

import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

from mirage_ds.align.pair import align
from mirage_ds.errors import MirageError
from mirage_ds.files import write_atomic
from mirage_ds.masks.registry import default_threshold
from mirage_ds.masks.threshold import to_mask
from mirage_ds.pipeline.category import masker_model
from mirage_ds.processes.launch import assist, join_launch
from mirage_ds.processes.pool import worker_pool
from mirage_ds.processes.task import Device, LoadTask, ModelTask
from mirage_ds.sources.images import encode_png, read_image
from mirage_ds.sources.pairs import PairFiles, read_pairs
from mirage_ds.store.workspace import Workspace
from mirage_ds.types import Pair, Record, Rejected


class PairResult(Record):
    id: str
    changed: bool = False
    problem: str = ""


class PairTask(ModelTask):
    """Reads, aligns and masks one pair, and writes its mask or removes an old one."""

    id: str
    source: Path
    edited: Path
    defect: str
    threshold: float
    file: Path

    @classmethod
    def run(cls, batch: Sequence[Self], device: Device, workspace: Workspace) -> list[Any]:
        pairs = [task._aligned() for task in batch]
        with device.using(batch[0].model) as masker:
            heatmaps = iter(masker.heatmaps([pair for pair in pairs if isinstance(pair, Pair)]))
        results = []
        for task, pair in zip(batch, pairs, strict=True):
            if isinstance(pair, Pair):
                mask = to_mask(next(heatmaps), task.threshold)
                write_atomic(task.file, encode_png(mask))
                results.append(PairResult(id=task.id, changed=bool(mask.any())))
            else:
                task.file.unlink(missing_ok=True)
                results.append(PairResult(id=task.id, problem=pair))
        return [result.model_dump() for result in results]

    def _aligned(self) -> Pair | str:
        try:
            return align(
                read_image(self.source), read_image(self.edited), [self.defect] if self.defect else []
            )
        except Rejected as rejected:
            return f"cannot be aligned: {rejected.detail}"
        except MirageError as error:
            return str(error)


def write_masks(
    table: Path, out: Path, spec: str, threshold: float | None = None, processes: int = 1
) -> Iterator[PairResult]:
    """Write `out/<id>.png` for each row that can be masked. A launcher's other ranks yield nothing."""
    default, scratch, launch = default_threshold(spec), out.absolute() / ".mirage-tasks", join_launch()
    if launch and launch.rank:
        assist(scratch, launch)
        return
    if threshold is not None and not 0 <= threshold < 1:
        raise MirageError(f"--threshold must be at least 0 and below 1, not {threshold}.")
    rows, model = read_pairs(table), masker_model(spec)
    _refuse_overwriting(rows, out)
    try:
        with worker_pool(Workspace(scratch), processes, launch) as pool:
            pool.submit(LoadTask(model=model)).result()
            coming: deque[Future[Any]] = deque()
            for row in rows:
                task = PairTask(
                    model=model,
                    id=row.id,
                    source=row.source.absolute(),
                    edited=row.edited.absolute(),
                    defect=row.defect,
                    threshold=default if threshold is None else threshold,
                    file=out.absolute() / f"{row.id}.png",
                )
                coming.append(pool.submit(task))
                if len(coming) > pool.width:
                    yield PairResult(**coming.popleft().result())
            yield from (PairResult(**future.result()) for future in coming)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _refuse_overwriting(rows: Sequence[PairFiles], out: Path) -> None:
    inputs = {path.resolve() for row in rows for path in (row.source, row.edited, row.mask) if path}
    for row in rows:
        if (path := out / f"{row.id}.png").resolve() in inputs:
            raise MirageError(
                f"--out {out} would overwrite {path}, which the table lists. Choose another folder."
            )
