"""Over any history of builds, verdicts, options, editors, removals, regions and damage, the rule holds."""

import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from support.builds import correct, rows, save_photos

from mirage_ds import MirageError, build
from mirage_ds.actions.clean import clean
from mirage_ds.actions.reading import up_to_date
from mirage_ds.actions.remove import remove
from mirage_ds.pipeline.guard import WouldLose
from mirage_ds.store.workspace import Decision, Workspace

EDITOR = """
import hashlib
SENT = []

def edit(image, prompt):
    SENT.append((image.tobytes(), prompt))
    x, y, size, declines = hashlib.sha256(image.tobytes() + prompt.encode()).digest()[:4]
    image.paste("black", (8 + x % 30, 8 + y % 30, 14 + x % 30 + size % 10, 14 + y % 30 + size % 10))
    return None if declines < 30 else image
"""
DERIVED = (
    "data/*/*",
    "normal/*/*",
    "work/pictures/*/*",
    "work/results/*/*",
    "work/written/*",
    "work/outcomes/*",
)
picks = st.integers(0, 999)


class History(RuleBasedStateMachine):
    """`expected` holds the rows as the last command left them."""

    def __init__(self, catalogue):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=catalogue.parent))
        self.photos, self.out = save_photos(self.folder / "cap"), self.folder / "out"
        self.options = {"editor": "historic:edit", "defects": catalogue, "clip": "none", "keep_going": True}
        self.count, self.expected, self.verdicts, self.touched = 6, {}, {}, set()
        self.sent = __import__("historic").SENT
        self.sent.clear()

    def command(self, run, *, count=None, judging=False):
        manifest = self.out / "mirage.json"
        before, sent = manifest.exists() and manifest.read_bytes(), len(self.sent)
        try:
            run()
        except MirageError:
            assert before == manifest.read_bytes() and len(self.sent) == sent
            return False
        after, lowered = rows(self.out), count is not None and count < self.count
        kept = {name for name, verdict in self.verdicts.items() if verdict in ("accept", "correct")}
        for name in self.expected.keys() - after.keys():
            if name in kept:
                assert lowered and after.keys() <= kept, "a reviewed sample left before an unreviewed one"
            else:
                assert lowered or judging or name in self.touched, "a bought sample left unasked"
        for name, row in after.items():
            assert self.verdicts.get(name) != "reject"
            assert row["reviewed"] == (self.verdicts.get(name) == "accept")
            if name in self.expected and name not in self.touched and (name in kept or not judging):
                assert row == self.expected[name]
        self.count, self.expected, self.touched = count or self.count, after, set()
        return True

    def build(self, **options):
        return lambda: build(self.photos, out=self.out, **self.options | options)

    @initialize()
    def first_build(self):
        self.command(self.build(count=6))

    @rule()
    def rerun(self):
        self.command(self.build())

    @rule(count=st.integers(2, 10))
    def change_count(self, count):
        self.command(self.build(count=count), count=count)

    @rule(
        change=st.sampled_from([{"threshold": 0.3}, {"threshold": 0.7}, {"max_area": 0.04}, {"max_area": 1}])
    )
    def change_judging(self, change):
        self.command(self.build(**change), judging=True)

    @rule(run=st.sampled_from([up_to_date, clean]))
    def other_command(self, run):
        self.command(lambda: run(self.out))

    @rule()
    def another_seed(self):
        if any(self.verdicts.get(name) != "reject" for name in self.expected):
            self.command(self.build(seed=1))

    @rule(cleaning=st.booleans())
    def remove_the_category_and_undo(self, cleaning):
        def run():
            remove(self.out, "cap")
            if cleaning:
                clean(self.out)
            remove(self.out, "cap", undo=True)

        if self.command(lambda: up_to_date(self.out)):
            self.command(run)

    @rule(defect=st.sampled_from(["dark spot", "rim chip"]))
    def remove_a_type_and_undo(self, defect):
        if self.command(self.build()):
            remove(self.out, "cap", defect)
            assert all(row["defect_type"] != defect for row in rows(self.out).values())
            remove(self.out, "cap", defect, undo=True)
            self.command(self.build())

    @rule(seed=st.integers(0, 2))
    def try_a_painter_and_go_back(self, seed):
        if self.command(self.build()):
            sent = len(self.sent)
            with suppress(WouldLose):
                build(self.photos, out=self.out, editor="cutpaste", seed=seed)
            assert self.command(self.build()) and len(self.sent) == sent

    @rule(left=st.sampled_from([None, 0, 30]))
    def draw_or_erase_a_region(self, left):
        if self.command(self.build()):
            workspace, region = Workspace(self.out), np.tile(np.arange(64) >= (left or 0), (64, 1))
            workspace.save_region(
                "cap", "rim chip", workspace.outcomes()[0].source, None if left is None else region
            )
            self.command(self.build(), judging=True)

    @rule(pick=picks, verdict=st.sampled_from(["accept", "reject", "correct", None]))
    def decide(self, pick, verdict):
        if not (names := sorted({*self.expected, *self.verdicts})):
            return
        name = names[pick % len(names)]
        if verdict in ("accept", "correct") and name not in self.expected:
            verdict = None
        if verdict == "correct":
            correct(self.out, name, row=self.expected[name])
        else:
            Workspace(self.out).decide(name, Decision(verdict=verdict))
        self.verdicts[name] = verdict
        self.touched.add(name)

    @rule(seed=st.integers(1, 5))
    def lose_or_gain_a_photo(self, seed):
        file = self.photos / f"{seed}.png"
        file.unlink() if file.exists() else save_photos(self.photos, [seed])

    @rule(pattern=st.sampled_from(DERIVED), step=st.integers(1, 3), share=st.sampled_from([0, 0.5]))
    def damage(self, pattern, step, share):
        for file in sorted(self.out.glob(pattern))[::step]:
            content = file.read_bytes()
            file.write_bytes(content[: int(share * len(content))])

    @invariant()
    def every_request_has_a_reply_of_its_own(self):
        stored = Counter(file.name for file in self.out.glob("work/replies/*/*"))
        assert len(self.sent) == stored.total()

    def teardown(self):
        shutil.rmtree(self.folder)


def test_nothing_bought_or_reviewed_is_lost_and_no_request_is_sent_twice(
    paid, catalogue, tmp_path, monkeypatch
):
    (tmp_path / "historic.py").write_text(EDITOR, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    run_state_machine_as_test(
        lambda: History(catalogue), settings=settings(max_examples=20, stateful_step_count=20)
    )
