"""Keeping an index up to date as its tree changes, through its public methods alone."""
