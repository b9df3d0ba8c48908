"""Made-up documents whose vocabulary keeps growing, as real text's does."""

from collections.abc import Iterator

import numpy as np

LETTERS = "etaoinshrdlcumwfgypb"
# Zipf's law with this exponent and offset gives about 12,500 different words in the first 100,000.
EXPONENT, OFFSET = 1.4, 12
TOPICAL_SHARE = 0.2


def _spell(rank: int) -> str:
    word = ""
    rank += len(LETTERS)
    while rank:
        rank, letter = divmod(rank, len(LETTERS))
        word += LETTERS[letter]
    return word + LETTERS[len(word) :][: len(word) - 1]


def documents(count: int, classes: int = 20, words: int = 50, seed: int = 0) -> Iterator[tuple[str, str]]:
    random = np.random.default_rng(seed)
    common = [_spell(rank) for rank in range(100_000)]
    for _ in range(count):
        label, length = int(random.integers(classes)), int(random.integers(words * 4 // 5, words * 6 // 5 + 1))
        ranks = np.minimum(OFFSET * random.pareto(EXPONENT - 1, length), 1e12).astype(np.int64)
        # A class prefers its own stretch of the vocabulary.
        ranks += (random.random(length) < TOPICAL_SHARE) * (100 + 37 * label)
        yield " ".join(common[rank] if rank < len(common) else _spell(rank) for rank in ranks.tolist()), f"class{label}"
