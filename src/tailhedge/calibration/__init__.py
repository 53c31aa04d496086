"""Fitting a market to prices or to an option chain."""
