"""Takes a round of attempts through their steps, with requests, CPU work and models all busy at once."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from mirage_ds.billing.client import Client
from mirage_ds.billing.early_stop import EarlyStop
from mirage_ds.console import console
from mirage_ds.errors import MirageError
from mirage_ds.pipeline.category import Item, Stalled, Step, largest_photo
from mirage_ds.pipeline.progress import next_step
from mirage_ds.processes.pool import WorkerPool
from mirage_ds.processes.task import CpuTask
from mirage_ds.runtime import cores, threads_for
from mirage_ds.store.workspace import Outcome, Workspace
from mirage_ds.types import Place


@dataclass
class _Lane:
    """Starts at most `width` of its steps at a time, so that memory does not grow with the count."""

    width: int
    waiting: deque[tuple[Item, Step]] = field(default_factory=deque)
    active: int = 0


class Scheduler:
    """Has one lane for each place where work runs, and knows no stage by name."""

    def __init__(self, pool: WorkerPool, client: Client, early_stop: EarlyStop) -> None:
        self.unanswered: Exception | None = None
        """Why a request went without a reply, if one did."""
        self._pool, self._client, self._early_stop = pool, client, early_stop
        widths = {Place.REMOTE: client.concurrency, Place.DEVICE: pool.width, Place.CPU: 2 * cores()}
        self._lanes = {place: _Lane(width) for place, width in widths.items()}
        self._finished: SimpleQueue[tuple[Item, Step, Future[Any]]] = SimpleQueue()
        self._tick: Callable[[], None] = lambda: None

    def run(self, items: Sequence[Item], tick: Callable[[], None]) -> None:
        """Finish or stall every attempt. `tick` counts those that are finished."""
        self._tick = tick
        for item in items:
            self._route(item, deque.append)
        remote = self._lanes[Place.REMOTE]
        with (
            ThreadPoolExecutor(remote.width) as net,
            ThreadPoolExecutor(threads_for(largest_photo(items))) as cpu,
        ):
            try:
                while any(lane.waiting or lane.active for lane in self._lanes.values()):
                    self._feed({Place.REMOTE: net, Place.DEVICE: self._pool, Place.CPU: cpu})
                    try:
                        self._finish(*self._finished.get(timeout=0.1))
                    except Empty:
                        continue
            except BaseException:
                self._client.stop(MirageError("The run was interrupted."))
                cpu.shutdown(wait=False, cancel_futures=True)
                if remote.active:
                    console.print("Waiting for the replies in flight, which are paid for...")
                raise

    def _route(self, item: Item, put: Callable[..., None] = deque.appendleft) -> None:
        """Queue the attempt's next step; by default first, so that what is begun gets finished."""
        step = next_step(*item)
        if isinstance(step, Outcome):
            if verdict := self._early_stop.judge(step):
                self._client.stop(verdict)
            self._tick()
        else:
            step = self._placed(step, item[0].workspace)
            put(self._lanes[step.place].waiting, (item, step))

    def _placed(self, step: Step, workspace: Workspace) -> Step:
        """A task that needs no model goes to the workers only where there are several."""
        if not isinstance(step.work, CpuTask):
            return step
        if self._pool.size > 1:
            return replace(step, place=Place.DEVICE)
        return replace(step, work=partial(step.work.answer, workspace))

    def _stall(self, item: Item) -> None:
        category, attempt = item
        category.run.stalled.add(attempt.id)
        self._early_stop.forget(attempt.id)

    def _feed(self, executors: Mapping[Place, Any]) -> None:
        requests = self._lanes[Place.REMOTE].waiting
        while self._client.stopped and requests:
            self._stall(requests.pop()[0])
        for place, lane in self._lanes.items():
            while lane.waiting and lane.active < lane.width:
                if place is Place.REMOTE:
                    if not self._early_stop.has_room():
                        break
                    self._early_stop.admit(lane.waiting[0][0][1].id)
                item, step = lane.waiting.popleft()
                lane.active += 1
                executors[place].submit(step.work).add_done_callback(partial(self._report, item, step))

    def _report(self, item: Item, step: Step, future: Future[Any]) -> None:
        self._finished.put((item, step, future))

    def _finish(self, item: Item, step: Step, future: Future[Any]) -> None:
        self._lanes[step.place].active -= 1
        try:
            step.keep(future.result())
        except Stalled as stalled:
            self.unanswered = self.unanswered or next(iter(stalled.args), None)
            self._stall(item)
        else:
            self._route(item)
