"""From a question to hits, over any store: read, gather, rank, present."""

from p3fusion.ranking.hits import Explanation, Hit, Hits
from p3fusion.ranking.library import Library, Meaning
from p3fusion.ranking.question import Question
from p3fusion.ranking.search import Mode, Request

__all__ = ["Explanation", "Hit", "Hits", "Library", "Meaning", "Mode", "Question", "Request"]
