"""What each move adds to a row's margin, and the sets that look enough if those gains add up."""

from __future__ import annotations

from collections.abc import Sequence

from ...inputs.removal.units import NOTHING, Removed

# A set, and a move that extends it.
Step = tuple[Removed, Removed]
SHORTEST_GUESS = 0.6  # Leaps start at this share of the length that looks enough.
MOST_CLOSE_GUESSES = 24


class Effects:
    """Gains for each unit, read from a row's `margins`.

    Attributes:
        latest: Each move's gain where it was last tried.
        promise: The most that it was seen to add.
        surprise: The most that a move's gain has differed from its gain alone. It is zero for a
            model whose effects add up, and is a guide to how much better an untried set could be.
    """

    def __init__(self, margins: dict[Removed, float]) -> None:
        self._margins = margins
        self._alone: dict[Removed, float] = {}
        self.latest: dict[Removed, float] = {}
        self.promise: dict[Removed, float] = {}
        self.surprise = 0.0

    def learn(self, steps: Sequence[Step]) -> None:
        """Where a move was tried on several sets, the first counts as the latest."""
        margins, latest = self._margins, dict[Removed, float]()
        for base, move in steps:
            if base in margins and (larger := base | move) in margins:
                gain = (margins[larger] - margins[base]) / len(move)
                latest.setdefault(move, gain)
                self.promise[move] = max(gain, self.promise.get(move, gain))
                self.surprise = max(self.surprise, abs(gain - self._alone.setdefault(move, gain)))
        self.latest.update(latest)

    def of(self, unit: int) -> float:
        return self.latest.get(frozenset((unit,)), 0.0)

    def members(self, removed: Removed) -> list[Removed]:
        """Its units as moves, those that do most first."""
        return [frozenset((unit,)) for unit in sorted(sorted(removed), key=self.of, reverse=True)]

    def helpful(self) -> list[Removed]:
        ranked = sorted(self.latest, key=self.latest.__getitem__, reverse=True)
        return [move for move in ranked if self.latest[move] > 0]

    def promising(self) -> list[Removed]:
        return sorted(self.promise, key=self.promise.__getitem__, reverse=True)

    def enough(self, moves: Sequence[Removed], near: Removed, most: int) -> int:
        """How many of the first `moves` look enough together, judged from the scored set `near`."""
        margin, size = self._margins[near] - sum(map(self.of, near)), 0
        for place, move in enumerate(moves):
            size += len(move)
            if margin >= 0 or size > most:
                return place
            margin += self.latest.get(move, 0.0) * len(move)
        return len(moves)

    def leaps(self, moves: Sequence[Removed], near: Removed, most: int) -> list[Removed]:
        """The first few `moves` together: most lengths near what looks enough, and some longer."""
        guess = self.enough(moves, near, most)
        lengths = [*range(guess, int(SHORTEST_GUESS * guess), -1 - guess // MOST_CLOSE_GUESSES)]
        longer, longest = guess, min(len(moves), most)
        while longer < longest:
            lengths.append(longer := min(longest, longer + 1 + (longer - guess) // 2))
        leaps = (NOTHING.union(*moves[:length]) for length in sorted(lengths))
        return [each for each in leaps if len(each) <= most]

    def trades(self, removed: Removed, count: int) -> list[Removed]:
        """The set with one of its `count` weakest members traded for one of the best others."""
        others = [move for move in self.helpful() if not move <= removed][:count]
        return [(removed - out) | new for out in self.members(removed)[-count:] for new in others]
