"""Dealing pairs to voters, and taking their votes."""

import random
import secrets
from collections import Counter
from itertools import combinations

from mirage_ds.study.good_parts import least_like
from mirage_ds.study.ranking import Choice
from mirage_ds.study.store import Study, upgrade
from mirage_ds.types import Record


class Turn(Record):
    """All that a voter's browser is told."""

    trial: str | None = None
    """None once the voter has cast every vote."""
    category: str = ""
    good_part: bool = False
    """Whether there is one to show."""
    previous: str | None
    """The trial of the voter's last vote."""
    done: int
    total: int


class Voting:
    """A study that is open for votes. `votes_each` replaces the number that the study remembers."""

    def __init__(self, study: Study, votes_each: int | None = None) -> None:
        self.study = study
        with study.connect() as db:
            upgrade(db)
            db.execute("UPDATE voting SET votes_each = coalesce(?, votes_each)", [votes_each])
            self.id, self.votes_each = db.execute("SELECT id, votes_each FROM voting").fetchone()
            self._with_good_part = {name for (name,) in db.execute("SELECT category FROM good_parts")}
        self._matches = [
            (pair, sorted(shared))
            for pair in combinations(study.methods, 2)
            if (shared := study.pools[pair[0]].keys() & study.pools[pair[1]].keys())
        ]

    def turn(self, voter: str, rng: random.Random) -> Turn:
        """The voter's first open trial, or a new one. Neither a reload nor an undo can skip a hard pair."""
        with self.study.connect() as db:
            db.execute("BEGIN IMMEDIATE")
            trials = db.execute(
                "SELECT token, category, choice, left_id, right_id FROM trials JOIN pictures ON id = left_id "
                "LEFT JOIN votes USING (token) WHERE voter = ? ORDER BY trials.rowid",
                [voter],
            ).fetchall()
            voted = [token for token, _, choice, *_ in trials if choice]
            turn = Turn(previous=voted[-1] if voted else None, done=len(voted), total=self.votes_each)
            if turn.done >= turn.total:
                return turn
            if waiting := [(token, category) for token, category, choice, *_ in trials if not choice]:
                token, category = waiting[0]
            else:
                token = secrets.token_hex(16)
                category, sides = self._draw(Counter(side for trial in trials for side in trial[3:]), rng)
                db.execute("INSERT INTO trials VALUES (?, ?, ?, ?)", [token, voter, *sides])
        good_part = category in self._with_good_part
        return turn.but(trial=token, category=category, good_part=good_part)

    def _draw(self, seen: Counter[int], rng: random.Random) -> tuple[str, list[int]]:
        """A category, and for each side a picture that the voter has seen least."""
        # The methods are drawn first, so that one with more categories appears no more often.
        pair, categories = rng.choice(self._matches)
        category = rng.choice(categories)
        pools = [self.study.pools[method][category] for method in rng.sample(pair, 2)]
        return category, [min(pool, key=lambda number: (seen[number], rng.random())) for pool in pools]

    def picture(self, voter: str, token: str, which: str) -> bytes | None:
        """The `left` or `right` picture of one of the voter's trials, or its `good` part."""
        with self.study.connect() as db:
            row = db.execute(
                "SELECT a.category, a.jpeg, b.jpeg FROM trials JOIN pictures a ON a.id = left_id "
                "JOIN pictures b ON b.id = right_id WHERE token = ? AND voter = ?",
                [token, voter],
            ).fetchone()
            if not row:
                return None
            category, *pair = row
            if which != "good":
                return bytes(pair[which == "right"])
            good = [
                jpeg for (jpeg,) in db.execute("SELECT jpeg FROM good_parts WHERE category = ?", [category])
            ]
        return least_like(good, pair)

    def vote(self, voter: str, token: str, choice: Choice | None) -> bool:
        """Set the trial's one vote, or take it back with None. False if the trial is not the voter's."""
        with self.study.connect() as db:
            if not db.execute(
                "SELECT 1 FROM trials WHERE token = ? AND voter = ?", [token, voter]
            ).fetchone():
                return False
            if choice:
                db.execute(
                    "INSERT INTO votes (token, choice) VALUES (?, ?) "
                    "ON CONFLICT (token) DO UPDATE SET choice = excluded.choice",
                    [token, choice],
                )
            else:
                db.execute("DELETE FROM votes WHERE token = ?", [token])
            return True
