"""The JSON record of a run: writing it, reading it, and comparing a rerun with it."""
