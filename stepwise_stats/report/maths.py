"""Formulas for templates: LaTeX in, and out comes the part of MathML that every writer can set."""

import html
import re
import unicodedata
from itertools import pairwise
from xml.etree.ElementTree import Element, tostring

from markupsafe import Markup

from stepwise_stats.errors import StepwiseError
from stepwise_stats.report.writers.tree import MATHS, TOKENS

# What must stay in one piece passes through the converter as \text{mark + hexadecimal}.
_NAME, _NUMBER = "\ue000", "\ue001"
_SPECIAL = re.compile(
    r"\\text\{[^}]*\}|\\.|(?P<percent>%)|(?P<minus>−)"
    r"|(?P<number>\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?e[-+−]?\d+)"
)
_UPRIGHT = {"mathvariant": "normal"}


def math_text(text: object) -> str:
    """LaTeX for a name, or any other text, that is shown just as it is."""
    return _sealed(_NAME, str(text))


def math(source: str, block: bool = False) -> Markup:
    """MathML for a formula. With `block`, fractions and sums have their full size.

    >>> print(math("x^2"))
    <math><msup><mi>x</mi><mn>2</mn></msup></math>
    """
    from latex2mathml.converter import convert_to_element

    latex = source.unescape() if isinstance(source, Markup) else str(source)
    if not latex.strip():
        return Markup()
    formula = Element("math", {"displaystyle": "true"} if block else {})
    try:
        converted = convert_to_element(_SPECIAL.sub(_protected, latex), display="block" if block else "inline")
        formula.extend(_row(converted))
    except Exception as error:  # The converter's errors share no base class.
        raise StepwiseError(
            f"Cannot set the formula {latex.strip()[:80]!r}: {str(error) or 'it is incomplete'}. Use numbers, symbols, "
            r"scripts, \frac, \sqrt, \sum, \hat and \text, and pass names through the filter math_text."
        ) from error
    return Markup(tostring(formula, encoding="unicode", short_empty_elements=False))


def _sealed(mark: str, text: str) -> str:
    return rf"\text{{{mark}{text.encode('utf-8', 'replace').hex()}}}"


def _protected(match: re.Match[str]) -> str:
    if match["number"]:
        return "{" + _sealed(_NUMBER, match[0]) + "}"
    return r"\%" if match["percent"] else "-" if match["minus"] else match[0]


def _row(parent: Element) -> list[Element]:
    """The parent's parts in a line. Only a pair of brackets that grow stays a group, so lines can break elsewhere."""
    parts: list[Element] = []
    for child in parent:
        if child.tag in ("mrow", "mstyle") and not _is_bracketed(child):
            parts += _row(child)
        else:
            parts.append(_tidied(child))
            _take_in_brackets(parts)
    for before, part in pairwise([None, *parts]):
        if (
            part is not None
            and part.text in ("+", "−")
            and part.tag == "mo"
            and (before is None or _awaits_operand(before))
        ):
            part.set("form", "prefix")
    # \mathrm{RSS} arrives letter by letter.
    if len(parent) > 1 and all(child.tag == "mi" and child.attrib == _UPRIGHT for child in parent):
        return [_token("mtext", "".join(part.text or "" for part in parts))]
    return parts


def _awaits_operand(part: Element) -> bool:
    return part.tag == "mo" and part.text not in (")", "]", "}", "|", "!")


def _take_in_brackets(parts: list[Element]) -> None:
    """In (a + b)^2 the converter raises only the last bracket, which a word processor cannot set."""
    script, depth = parts[-1], 1
    if script.tag not in ("msub", "msup", "msubsup") or script[0].tag != "mo" or script[0].text not in (")", "]"):
        return
    for start in reversed(range(len(parts) - 1)):
        if parts[start].tag == "mo":
            depth += (parts[start].text in (")", "]")) - (parts[start].text in ("(", "["))
        if not depth:
            base = Element("mrow")
            base.extend([*parts[start:-1], script[0]])
            script[0] = base
            del parts[start:-1]
            return


def _is_bracketed(row: Element) -> bool:
    return len(row) > 1 and row[0].get("fence") == row[-1].get("fence") == "true"


def _tidied(old: Element) -> Element:
    if old.tag in TOKENS:
        return _leaf(old)
    if old.tag == "mspace" and not old.get("linebreak"):
        width = re.fullmatch(r"[\d.]+em", old.get("width", ""))
        return Element("mspace", width=width[0] if width else "0em")
    if old.tag not in MATHS or old.tag == "mspace":
        raise ValueError("it has a layout that not every format can show")
    new = Element(old.tag, {"accent": "true"} if old.get("accent") else {})
    if old.tag in ("mrow", "msqrt"):
        new.extend(_row(old))
        if _is_bracketed(old):
            new[0].attrib = new[-1].attrib = {"stretchy": "true"}
    elif len(old) == MATHS[old.tag]:
        new.extend(map(_tidied, old))
    else:
        raise ValueError("it is incomplete")
    return new


def _leaf(old: Element) -> Element:
    text = html.unescape(old.text or "")
    if text[:1] in (_NAME, _NUMBER):
        return _token("mtext" if text[0] == _NAME else "mn", bytes.fromhex(text[1:]).decode("utf-8"))
    if old.tag in ("mtext", "mn"):
        return _token(old.tag, text)
    if text.startswith("\\") and len(text) > 1:
        raise ValueError(f"there is no command {text}")
    if len(text) > 1 and text[0].isalpha():
        return _token("mo", text, lspace="0.17em", rspace="0.17em")
    if text and unicodedata.category(text[0])[0] in "SP" and text not in "%∞":
        return _token("mo", text, **({"stretchy": "false"} if text in "()[]{}|" else {}))
    return _token("mi", text, **(_UPRIGHT if old.attrib == _UPRIGHT else {}))


def _token(tag: str, text: str, **attributes: str) -> Element:
    token = Element(tag, attributes)
    token.text = text
    return token
