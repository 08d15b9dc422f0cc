"""Which installed fonts can draw a text, so that no document ships boxes in place of letters."""

import unicodedata
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path

from stepwise_stats.errors import StepwiseError, listing, suggestion

SHIPPED = "DejaVu Sans"
"""Comes with matplotlib, and covers Latin, Greek, Cyrillic and the mathematical signs."""
PREFERRED = ("Arial", "Liberation Sans")


@cache
def installed() -> dict[str, str]:
    """Each family's plainest file. Last Resort is left out, since its glyphs are the boxes."""
    faces = sorted(
        font_manager.fontManager.ttflist,
        key=lambda face: (face.name, face.style == "normal", face.weight in (400, "normal"), face.fname),
    )
    return {face.name: face.fname for face in faces if "lastresort" not in face.name.replace(" ", "").lower()}


def check_installed(family: str) -> None:
    if family not in installed():
        raise StepwiseError(
            f"style.font={family!r} is not installed. {suggestion(family, installed())} After installing "
            "a font, delete fontlist-*.json in the folder that matplotlib.get_cachedir() names."
        )


@cache
def _characters(family: str) -> frozenset[str]:
    return frozenset(map(chr, FT2Font(installed()[family]).get_charmap()))


def families_for(text: str, first: str | None = None) -> tuple[list[str], list[str]]:
    """The families that between them draw `text`, best first, and the characters that none can."""
    lead = next(family for family in (first, *PREFERRED, SHIPPED) if family in installed())
    families = list(dict.fromkeys([lead, SHIPPED]))
    missing = {character for character in set(text) if unicodedata.category(character) not in ("Cc", "Cf")}
    for family in [*families, *installed()]:
        if not missing:
            break
        if missing & _characters(family):
            missing -= _characters(family)
            families.append(family)
    return list(dict.fromkeys(families)), sorted(missing)


def ems(text: str, families: tuple[str, ...] = (SHIPPED,), bold: bool = False) -> float:
    """The width of a text's longest line, in units of the type's size."""
    return max(sum(_advance(character, families, bold) for character in line) for line in text.split("\n"))


@cache
def _advance(character: str, families: tuple[str, ...], bold: bool) -> float:
    if not any(character in _characters(family) for family in families):
        return 1.0
    font = font_manager.FontProperties(family=list(families), weight="bold" if bold else "normal", size=1)
    # Between two bars, since matplotlib measures ink, and a space has none.
    held, bars = (text_to_path.get_text_width_height_descent(t, font, False)[0] for t in (f"|{character}|", "||"))
    return held - bars


def describe(missing: list[str]) -> str:
    """The start of a message about characters that cannot be drawn."""
    named = [f"U+{ord(character):04X} ({unicodedata.name(character, 'unnamed')})" for character in missing]
    return (
        f"No installed font can draw {listing(named, most=3)}. Install one that can, such as Noto Sans for "
        "that script, and delete fontlist-*.json in the folder that matplotlib.get_cachedir() names; "
        "or give other names in labels="
    )
