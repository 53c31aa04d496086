"""Whole jobs on the hedger: a run, its saved form, and the studies of it."""
