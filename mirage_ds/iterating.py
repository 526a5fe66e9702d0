"""Going through many things: in groups, and on several threads."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from mirage_ds.runtime import threads


def grouped[K, V](pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)


def in_parallel[K, V](work: Callable[[K], V], items: Iterable[K], count: int = 0) -> Iterator[V]:
    """Results in order. Unlike `Executor.map`, it takes an item only when a thread is about to be free."""
    with ThreadPoolExecutor(count := count or threads()) as pool:
        running: deque[Future[V]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
