"""What a removed category held, from which it can be written again."""

from pathlib import Path

from mirage_ds.dataset.manifest import Category
from mirage_ds.files import safe_name, write_atomic
from mirage_ds.store.paths import own_files, work_of
from mirage_ds.store.workspace import Outcome, parse
from mirage_ds.types import Record


class Removal(Record):
    name: str
    category: Category
    outcomes: list[Outcome]

    def save(self, out: Path) -> None:
        write_atomic(self._file(out), self.model_dump_json(), durable=True)

    def forget(self, out: Path) -> None:
        self._file(out).unlink()

    def _file(self, out: Path) -> Path:
        return work_of(out) / "removed" / f"{safe_name(self.name)}.json"


def removals(out: Path) -> dict[str, Removal]:
    files = own_files(work_of(out) / "removed", ".json")
    found = (parse(Removal, file.read_bytes(), file, "Restore it, or delete it") for file in files)
    return {each.name: each for each in found}
