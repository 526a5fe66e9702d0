"""What a dataset has spent. Money is written down before a request leaves, so a kill cannot hide it."""

import json
import os
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.store.paths import ledger_file


class CapReached(MirageError):
    """One more request might pass the cap."""


def _micro(usd: float) -> int:
    """Whole millionths of a dollar add up exactly."""
    return round(usd * 1_000_000)


class Ledger:
    """An append-only file of tickets and amounts. A ticket's last amount counts."""

    def __init__(self, file: Path) -> None:
        self.cap = 0.0
        self._file = file
        self._amounts: dict[str, int] = {}
        self._in_flight = 0
        self._changed = threading.Condition()
        for line in file.read_bytes().splitlines() if file.exists() else []:
            # A kill or a full disk can cut a line short. Its request was not sent, or stays at its ceiling.
            with suppress(ValueError, TypeError):
                self._amounts.update(json.loads(line))
        self._total = sum(self._amounts.values())

    @property
    def spent(self) -> float:
        return self._total / 1_000_000

    def affords(self, usd: float) -> bool:
        return not usd or self._total + _micro(usd) <= _micro(self.cap)

    def __contains__(self, ticket: str) -> bool:
        return ticket in self._amounts

    def record(self, amounts: Mapping[str, float], *, write: bool = True) -> None:
        """Set what tickets cost, in USD. A dry run does not `write` it."""
        with self._changed:
            known = self._amounts
            entry = {name: _micro(usd) for name, usd in amounts.items() if _micro(usd) != known.get(name, 0)}
            if not entry:
                return
            if write:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                with self._file.open("ab") as file:
                    file.write(b"\n" + json.dumps(entry).encode())
                    file.flush()
                    os.fsync(file.fileno())
            self._total += sum(amount - known.get(name, 0) for name, amount in entry.items())
            known.update(entry)

    @contextmanager
    def reserved(self, usd: float) -> Iterator[str]:
        """Set money aside for one request. It stays spent unless the ticket is recorded at another price."""
        ticket = uuid.uuid4().hex
        with self._changed:
            # Requests in flight may turn out cheaper than what was set aside for them.
            self._changed.wait_for(lambda: self.affords(usd) or not self._in_flight)
            if not self.affords(usd):
                raise self.full()
            self.record({ticket: usd})
            self._in_flight += 1
        try:
            yield ticket
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def full(self) -> CapReached:
        return CapReached(
            f"The cap of ${self.cap:.2f} allows no further request (${self.spent:.2f} spent). "
            "To go on, run the same command with a higher --max-cost; nothing is bought twice."
        )


def ledger_of(dataset: Path) -> Ledger:
    return Ledger(ledger_file(dataset))
