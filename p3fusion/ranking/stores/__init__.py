"""Ranking what is not one index of ours: other programs' records, and several stores at once."""
