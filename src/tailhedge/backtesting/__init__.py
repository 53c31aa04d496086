"""Fitting on the past, and hedging on the real prices that came after."""
