"""Work for any process. A task holds only names, so whoever sees the work folder can run it."""

import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, JsonValue

from mirage_ds.store.workspace import Workspace
from mirage_ds.types import Record

OwnName = Annotated[str, Field(pattern=r"^mirage_ds\.[\w.]+:\w+$")]
"""`module:object`, within this package."""


class Model(Record):
    """`loader(spec, device)` loads it."""

    loader: OwnName
    spec: str


class Device:
    """One device, and the models that have been loaded onto it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._loaded: dict[Model, Any] = {}
        self._turn = threading.Lock()

    @contextmanager
    def using(self, model: Model) -> Iterator[Any]:
        """The loaded model. Other threads wait until the block ends, unless the model `locks_itself`."""
        with self._turn:
            if model not in self._loaded:
                self._loaded[model] = resolve_name(model.loader)(model.spec, self.name)
        loaded = self._loaded[model]
        with nullcontext() if getattr(loaded, "locks_itself", False) else self._turn:
            yield loaded


class Task(Record):
    alone: ClassVar[bool] = False
    """Whether it takes so long that a worker must hold only one, and leave the rest to the others."""

    def joins(self, other: "Task") -> bool:
        """Whether the two can run in one batch."""
        return False

    @classmethod
    @abstractmethod
    def run(cls, batch: Sequence[Self], device: Device, workspace: Workspace) -> Sequence[JsonValue]:
        """One answer for each task."""


class CpuTask(Task):
    """Needs no model, so a run with one process need not queue it."""

    @abstractmethod
    def answer(self, workspace: Workspace) -> JsonValue: ...

    @classmethod
    def run(cls, batch: Sequence[Self], device: Device, workspace: Workspace) -> list[JsonValue]:
        return [task.answer(workspace) for task in batch]


class ModelTask(Task):
    model: Model

    def joins(self, other: Task) -> bool:
        return (
            isinstance(other, ModelTask)
            and type(other) is type(self)
            and self.model == other.model
            and not self.alone
        )


class LoadTask(ModelTask):
    """Shows that a model loads, before money is spent."""

    @classmethod
    def run(cls, batch: Sequence[Self], device: Device, workspace: Workspace) -> list[None]:
        with device.using(batch[0].model):
            return [None] * len(batch)


class Posted(Record):
    """A task as it lies in the queue."""

    kind: OwnName
    fields: dict[str, JsonValue]

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(kind=f"{type(task).__module__}:{type(task).__name__}", fields=task.model_dump(mode="json"))

    def task(self) -> Task:
        kind: type[Task] = resolve_name(self.kind)
        return kind.model_validate(self.fields)


class Done(Record):
    """A task's answer as it lies in the queue."""

    value: JsonValue = None
    error: str | None = None
