"""A text as numbered lines."""

from bisect import bisect_right
from itertools import accumulate

# The first and the last row of a range.
Span = tuple[int, int]


def unify_newlines(text: str) -> str:
    """The text with every line ended by a line feed, and without a byte order mark."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class Lines:
    """The lines of a text, by row from 0."""

    def __init__(self, text: str) -> None:
        self.text = text
        # Not splitlines(): it also breaks at form feeds and U+2028, which editors do not count.
        self.rows = text.split("\n")
        self.whole = (0, len(self.rows) - 1)
        self._offsets = [0, *accumulate(len(line) + 1 for line in self.rows)]

    def size(self, first: int, last: int) -> int:
        return self._offsets[last + 1] - self._offsets[first] - 1

    def between(self, first: int, last: int) -> str:
        return self.text[self._offsets[first] : self._offsets[last + 1] - 1]

    def is_blank(self, row: int) -> bool:
        return not self.rows[row] or self.rows[row].isspace()

    def row_at(self, offset: int) -> int:
        return bisect_right(self._offsets, offset) - 1

    def top_of_comments(self, row: int, marks: tuple[str, ...]) -> int:
        """The first of the rows directly above this one that start with a mark, or this one."""
        while row and self.rows[row - 1].lstrip().startswith(marks):
            row -= 1
        return row

    def filled_before(self, row: int) -> int:
        """The nearest row above this one that is not blank, or -1."""
        row -= 1
        while row >= 0 and self.is_blank(row):
            row -= 1
        return row
