"""Choose a table's text, label and key columns: as asked, by name, or by what they hold. Never by a close guess."""

import string
from collections.abc import Sequence

from nbsql.errors import SourceError
from nbsql.sources.faults import excerpt
from nbsql.sources.records import Request
from nbsql.sources.tables.names import HEADING, IDENTIFIER, LABEL, PREDICTION_COLUMNS, TEXT, Role, fold, is_heading_of
from nbsql.sources.tables.profiles import profile_columns

_MOST_LISTED = 40


class Columns:
    """`names` has an empty string for each column with no name. `text`, `label` and `key` are indexes."""

    def __init__(self, names: Sequence[str], sample: Sequence[Sequence[str]], request: Request) -> None:
        self._names = names
        self._request = request
        self._profiles = profile_columns(sample, len(names))
        options = request.options
        self.text = [self._find(column) for column in options.text_columns]
        self.label = self._find(options.label_column) if options.label_column else None
        self.key = self._find(options.key_column) if options.key_column else None
        if self.label in self.text:
            raise self._refusal("the text and the labels cannot come from the same column")

        # Row numbers, ids and the nearly empty columns that spreadsheets leave behind, are not candidates.
        self._candidates = [
            index
            for index, profile in enumerate(self._profiles)
            if profile.filled > (0 if names[index] else len(sample) / 10)
            and not profile.is_serial
            and not (profile.variety == 1 and not profile.is_prose and IDENTIFIER.is_suggested_by(names[index]))
            and not (names[index] == PREDICTION_COLUMNS[1] and PREDICTION_COLUMNS[0] in names)
        ]
        # A `subject` or a `title` may hold a category, such as History or Mrs.
        self._headings = [
            index
            for index, profile in enumerate(self._profiles)
            if HEADING.is_suggested_by(names[index])
            and not profile.is_numeric
            and not (profile.filled >= 5 and profile.has_few_values and profile.words < 1.5)
        ]
        self.text = self.text or self._named(TEXT)
        if self.label is None:
            self.label = next(iter(self._named(LABEL)), None)
        self.text = self.text or self._text_by_content()
        if request.labelled:
            self._settle_label()
        elif not self.text:
            raise self._refusal("cannot tell which column holds the text; pass --text-column")
        elif not options.label_column:
            self.label = next((index for index, name in enumerate(names) if fold(name) == LABEL.exact), None)
        if not options.text_columns and fold(names[self.text[0]]) != TEXT.exact:
            self.text = self._headings_of(self.text[0]) + self.text

    def describe(self) -> str:
        roles = ["text from " + " and ".join(map(self._title, self.text))]
        if self.label is not None and self._request.labelled:
            roles.append(f"labels from {self._title(self.label)}")
        if self.key is not None:
            roles.append(f"keys from {self._title(self.key)}")
        return ", ".join(roles)

    def _title(self, index: int) -> str:
        return repr(excerpt(self._names[index])) if self._names[index] else f"column {index + 1}"

    def _find(self, column: str) -> int:
        matches = [index for index, name in enumerate(self._names) if name == column] or [
            index for index, name in enumerate(self._names) if name and fold(name) == fold(column)
        ]
        if len(matches) > 1:
            raise self._refusal(f"several columns are named {column!r}; give the number of the one you mean")
        if matches:
            return matches[0]
        if column.isdecimal() and 1 <= int(column) <= len(self._names):
            return int(column) - 1
        if column in (letters := list(string.ascii_uppercase[: len(self._names)])):
            return letters.index(column)
        raise self._refusal(f"there is no column {column!r}; give one of these names or numbers")

    def _unused(self, indexes: Sequence[int]) -> list[int]:
        return [index for index in indexes if index not in self.text and index != self.label]

    def _rather_than_headings(self, indexes: list[int]) -> list[int]:
        return [index for index in indexes if index not in self._headings] or indexes

    def _headings_of(self, text: int) -> list[int]:
        return [
            index
            for index in self._unused(self._headings)
            if index != self.key and is_heading_of(self._names[index], self._names[text])
        ]

    def _named(self, role: Role) -> list[int]:
        """The one column whose name marks it for the role, if there is just one."""
        unused = self._unused(range(len(self._names)))
        if any(fold(self._names[index]) == role.exact for index in unused):
            return [self._find(role.exact)]
        suggested = [
            index
            for index in unused
            if role.is_suggested_by(self._names[index]) and index not in self._headings and self._fits(role, index)
        ]
        return suggested if len(suggested) == 1 else []

    def _fits(self, role: Role, index: int) -> bool:
        """An `email` column may hold addresses, and a `target` column sentences."""
        profile = self._profiles[index]
        if role is LABEL:
            # A model's guesses must not outrank a column of people's answers, whatever its name.
            return self._names[index] not in PREDICTION_COLUMNS and (profile.has_few_values or not profile.is_prose)
        others = (self._profiles[other] for other in self._unused(self._candidates) if other not in self._headings)
        return not profile.is_numeric and not any(
            other.is_prose and other.words > 2 * profile.words for other in others
        )

    def _text_by_content(self) -> list[int]:
        if len(self._names) == 1 and not self._request.labelled:
            return [0]
        unused = self._unused(self._candidates)
        if len(unused) == 1:
            only = self._profiles[unused[0]]
            is_plain = only.is_prose or len(self._names) <= 2 or not (only.is_numeric or only.is_dates)
            return unused if is_plain else []
        prose = self._rather_than_headings([index for index in unused if self._profiles[index].is_prose])
        if len(prose) > 1:
            prose = [index for index in prose if not self._profiles[index].has_few_values]
        if not prose and len(unused) == 2:
            # Short texts, such as names or search queries.
            prose = [index for index in unused if not self._could_be_labels(index, sum(unused) - index)]
        return prose if len(prose) == 1 else []

    def _could_be_labels(self, index: int, text_index: int) -> bool:
        profile, text = self._profiles[index], self._profiles[text_index]
        if profile.is_dates or profile.length > 60:
            return False
        if profile.has_few_values:
            return profile.variety < text.variety or profile.length < text.length
        # In a handful of rows every label may differ.
        return profile.filled < 20 and not profile.is_prose and profile.length < text.length and text.words > 1

    def _settle_label(self) -> None:
        if self.label is None and self.text:
            unused = self._rather_than_headings(self._unused(self._candidates))
            if len(unused) == 1 and unused[0] != self.key and self._could_be_labels(unused[0], self.text[0]):
                self.label = unused[0]
        if self.label is None or not self.text:
            missing = [role for role, found in (("text", self.text), ("label", self.label is not None)) if not found]
            options = " and ".join(f"--{role}-column" for role in missing)
            raise self._refusal(f"cannot tell which column holds the {' and which the '.join(missing)}; pass {options}")
        labels = self._profiles[self.label]
        is_longest = all(labels.length > self._profiles[index].length > 0 for index in self.text)
        if labels.words >= 4 and labels.variety > 0.8 and (labels.filled >= 50 or is_longest):
            raise self._refusal(f"{self._title(self.label)} holds free text, not labels; pass another --label-column")

    def _refusal(self, cause: str) -> SourceError:
        lines = [f"{cause}. The columns are:"]
        for index, profile in enumerate(self._profiles[:_MOST_LISTED]):
            examples = ", ".join(repr(excerpt(value, 30)) for value in list(profile.counts)[:3]) or "empty"
            lines.append(f"  {index + 1}. {excerpt(self._names[index]) or '(no name)'}: {examples}")
        if len(self._names) > _MOST_LISTED:
            lines.append(f"  and {len(self._names) - _MOST_LISTED} more")
        return self._request.refusal("\n".join(lines))
