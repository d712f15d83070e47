"""Evidence that points at a passage outright: its name, its place, or its very text."""

from p3fusion.ranking.exact.evidence import Evidence
from p3fusion.ranking.exact.names import find_definitions
from p3fusion.ranking.exact.places import find_frames, find_named_files
from p3fusion.ranking.exact.texts import find_texts

__all__ = ["Evidence", "find_definitions", "find_frames", "find_named_files", "find_texts"]
