"""What a column's values look like, judged from a sample."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*([eE][-+]?\d+)?")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2} \w{3,9} \d{4}")
# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def count_words(text: str) -> float:
    """Roughly, and only in the text's start."""
    start = text[:200]
    return max(len(start.split()), 0 if start.isascii() else len(_UNSPACED.findall(start)) / 2)


class Profile:
    def __init__(self, cells: Iterable[str]) -> None:
        self.values = [value for cell in cells if (value := cell[:200].strip())]
        self.counts = Counter(self.values)
        self.filled = len(self.values)
        self.length = sum(map(len, self.values)) / max(self.filled, 1)
        self.words = sum(count_words(value) * count for value, count in self.counts.items()) / max(self.filled, 1)
        self.variety = len(self.counts) / max(self.filled, 1)
        self.is_numeric = bool(self.values) and all(map(NUMBER.fullmatch, self.counts))
        self.is_dates = bool(self.values) and all(map(_DATE.match, self.counts))

    @property
    def is_prose(self) -> bool:
        return self.words >= 2.5 and not self.is_dates

    @property
    def has_few_values(self) -> bool:
        return self.filled > 0 and self.variety <= (0.5 if self.filled >= 20 else 0.8)

    @property
    def is_serial(self) -> bool:
        """Row numbers or ids."""
        return self.is_numeric and self.filled > 2 and self.variety == 1


def profile_columns(rows: Sequence[Sequence[str]], width: int) -> list[Profile]:
    return [Profile(row[index] for row in rows if index < len(row)) for index in range(width)]
