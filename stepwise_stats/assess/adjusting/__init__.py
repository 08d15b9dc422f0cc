"""Intervals and p-values that allow for the selection."""
