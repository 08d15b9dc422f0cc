"""The release, kept apart so that any layer can name it."""

__version__ = "0.2.0"
