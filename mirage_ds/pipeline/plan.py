"""The attempts that a category can make: an endless series for each defect and each donor."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from mirage_ds.editors.prompts import DEFAULT_PROMPT, render_prompt
from mirage_ds.files import digest, id_prefix
from mirage_ds.iterating import grouped
from mirage_ds.store.state import Attempt, CategoryState, Photo
from mirage_ds.types import Defect

_FAMILIES = 10
"""A bought defect is grafted only within its photo's family, so that a split has groups to choose from."""


def seeded(*parts: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*parts)[:32], 16))


def sample_id(category: str, defect: str, number: int, *identity: object) -> str:
    """Readable, safe as a file name, and different whenever the picture would be."""
    suffix = digest(category, defect, number, *identity)[:8]
    return f"{id_prefix(category)}{id_prefix(defect)}{number:04d}-{suffix}"


def number_in(sample_id: str) -> int:
    return int(sample_id.split("-")[-2])


class Series:
    """The endless attempts at one defect. Choosing a new photo adds it to `planned`."""

    def __init__(
        self,
        state: CategoryState,
        defect: Defect,
        photos: list[Photo],
        planned: list[str],
        donor: tuple[str, ...],
        hints: Mapping[int, str],
    ) -> None:
        """They are grafts if `donor` has a sample's id, and then whatever else their ids depend on.

        `hints` has what is known of a lost plan: photos by number.
        """
        self.defect, self.donor = defect, donor[0] if donor else ""
        self._state, self._identity, self._hints, self._planned = state, donor, hints, planned
        self._last_hint = max(hints, default=-1)
        self._photos = {photo.id: photo for photo in sorted(photos, key=lambda photo: photo.id)}
        self._attempts: list[Attempt] = []
        self._seen: Counter[tuple[str, str]] = Counter()
        self._next = 0
        self._cycle: tuple[int, list[str]] = (-1, [])

    def __getitem__(self, index: int) -> Attempt:
        while len(self._attempts) <= index:
            self._advance()
        return self._attempts[index]

    def planned(self) -> list[Attempt]:
        """The attempts that have their photos already."""
        while self._next < max(len(self._planned), 1 + self._last_hint):
            self._advance()
        return self._attempts

    def _advance(self) -> None:
        number, self._next = self._next, self._next + 1
        if number == len(self._planned):
            self._planned.append(self._hints.get(number) or self._choose(number))
        # A photo that has left the source takes its samples with it.
        if self._planned[number] in self._photos:
            self._attempts.append(self._attempt(number))

    def _choose(self, number: int) -> str:
        """Every photo comes up once before any comes up again."""
        cycle, position = divmod(number, len(self._photos))
        if self._cycle[0] != cycle:
            rng = seeded(self._state.design.seed, self._state.name, self.defect.name, "photos", cycle)
            self._cycle = (cycle, rng.permutation(list(self._photos)).tolist())
        return self._cycle[1][position]

    def _attempt(self, number: int) -> Attempt:
        state, defect, design = self._state, self.defect, self._state.design
        photo = self._photos[self._planned[number]]
        identity: list[object] = [*(self._identity or [state.editor]), design.seed, photo.id]
        if state.paints or self.donor:
            prompt = defect.name
            identity += [defect.keywords, state.roi, design.min_area, design.max_area]
        else:
            rng = seeded(design.seed, state.name, defect.name, "prompt", number)
            prompt = render_prompt(design.prompt or DEFAULT_PROMPT, state.name, defect, rng)
            identity.append(prompt)
        earlier = self._seen[photo.id, prompt]
        self._seen[photo.id, prompt] += 1
        name = sample_id(state.name, defect.name, number, *identity)
        return Attempt(id=name, defect=defect, photo=photo, prompt=prompt, repeat=earlier, donor=self.donor)


class Plan:
    """A category's series, less those of removed defects."""

    def __init__(
        self, state: CategoryState, grown: dict[str, list[str]], hints: Mapping[str, Mapping[int, str]]
    ) -> None:
        """`grown` receives the state's plan as it is extended. `hints` is by defect."""
        self._state, self._grown, self._hints, self._grafts = state, grown, hints, dict[str, Series]()
        removed = state.removed_defects
        given = (*(state.imported or ()), *(each.attempt for each in state.examples))
        self.given = [each for each in given if each.defect.name not in removed]
        """The imported and the real samples, which no count limits."""
        self.examples = [
            self._series(Defect(name=name, description=""), photos, example.id, mark)
            for example in state.examples
            if (photos := self._families.get(example.id))
            for name, mark in example.marks.items()
            if name not in removed
        ]
        """Grafts of the real defects."""
        self.own = [self._series(each, state.photos) for each in state.defects if each.name not in removed]
        """The editor's."""

    def _series(self, defect: Defect, photos: list[Photo], *donor: str) -> Series:
        key = self._key(defect, *donor[:1])
        planned = self._grown.setdefault(key, list(self._state.plan.get(key, ())))
        return Series(
            self._state, defect, photos, planned, donor, {} if donor else self._hints.get(defect.name, {})
        )

    def _key(self, defect: Defect, *donor: str) -> str:
        return f"{' '.join([str(self._state.design.seed), *donor])}/{defect.name}"

    def grafts_of(self, bought: Attempt) -> Series:
        if bought.id not in self._grafts:
            photos = self._families[self._family(bought.photo)]
            self._grafts[bought.id] = self._series(bought.defect, photos, bought.id)
        return self._grafts[bought.id]

    def donors(self) -> list[Attempt]:
        """The editor's attempts that have had grafts."""
        plan = self._state.plan | self._grown
        return [it for each in self.own for it in each.planned() if plan.get(self._key(it.defect, it.id))]

    def known(self) -> dict[str, Attempt]:
        """By id: all that is given or has been planned, as far as the present inputs still give it."""
        series = (*self.examples, *self.own, *map(self.grafts_of, self.donors()))
        return {each.id: each for each in (*self.given, *(it for each in series for it in each.planned()))}

    def _family(self, photo: Photo) -> str:
        return self._state.donors.get(photo.id) or str(int(digest(photo.id)[:8], 16) % _FAMILIES)

    @cached_property
    def _families(self) -> dict[str, list[Photo]]:
        return grouped((self._family(photo), photo) for photo in self._state.photos)
