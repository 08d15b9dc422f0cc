"""A <math> node for each format: cut where a line may break, as Typst's maths, and as Word's (OMML)."""

from collections.abc import Callable, Iterator
from html import escape

from stepwise_stats.report.writers.tree import TOKENS, Node

_BREAKS = ("=", "≈", "+", "−")
_LEADING_SIGN = {"form": "infix", "lspace": "0em", "rspace": "0.25em"}
_LONGEST_NAME = 28
"""A longer one is set as ordinary text, which wraps."""
_ACCENTS = {"^": "\u0302", "¯": "\u0304", "―": "\u0304", "~": "\u0303", "˙": "\u0307", "→": "\u20d7"}
_SCRIPTS = {"msub": "b", "msup": "t", "msubsup": "bt", "munder": "b", "mover": "t", "munderover": "bt"}


def pieces(formula: Node, length: int) -> Iterator[Node | str]:
    """The formula as shorter ones, of `length` characters where it allows, and the plain text between them.

    Browsers and LibreOffice never break a line inside a formula, and Typst does so after a sign. Here a sign begins
    the next piece, so that it stays with its number.
    """
    terms: list[list[Node]] = [[]]
    for part in formula.elements:
        joins = part.tag == "mo" and part.text in _BREAKS and "form" not in part.attributes
        if joins or (part.tag == "mtext" and len(part.text) > _LONGEST_NAME):
            terms += [[part], []] if not joins else [[Node("break", children=[part])], []]
        else:
            terms[-1].append(part)
    held: list[Node] = []
    for position, term in enumerate(terms):
        if position % 2 == 0:
            held += term
            continue
        (between,) = term
        size = sum(len(part.text) for part in [*held, between, *terms[position + 1]])
        if between.tag == "break" and held and terms[position + 1] and size < length:
            held += between.elements
            continue
        if held:
            yield Node("math", formula.attributes, [*held])
        if between.tag == "break" and terms[position + 1]:
            yield " "
            held = [Node("mo", _LEADING_SIGN, [between.text])]
        else:
            yield f" {between.text}\u00a0" if between.tag == "break" else f"\u2009{between.text}"
            held = []
    if held:
        yield Node("math", formula.attributes, [*held])


def _is_bracketed(node: Node) -> bool:
    return node.tag == "mrow" and len(node.elements) > 1 and node.elements[0].attributes.get("stretchy") == "true"


def _accent(node: Node) -> str | None:
    return _ACCENTS.get(node.elements[1].text) if node.tag == "mover" else None


def _is_italic(token: Node) -> bool:
    return token.tag == "mi" and len(token.text) == 1 and "mathvariant" not in token.attributes


def as_typst(node: Node, string: Callable[[str], str]) -> str:
    """An expression for the inside of an equation. `string` quotes a text."""
    text = string(node.text)
    if node.tag == "mspace":
        return f"h({_ems(node)}em)"
    if node.tag == "mo" and node.text == "×":  # As an operator, it would let a line break within a product.
        return f'[#h(0.22em)#math.class("normal", symbol({text}))#h(0.22em)]'
    if node.attributes == _LEADING_SIGN:  # No line breaks after an opening, and a minus after it is a prefix.
        return f'[#math.class("opening", symbol({text}))#h(0.25em)]'
    if node.tag in TOKENS:
        if len(node.text) == 1 and (node.tag == "mo" or _is_italic(node)):
            return f"[#symbol({text})]"
        return f"math.op({text})" if node.tag == "mo" else f"words({text})"
    parts = [as_typst(part, string) for part in node.elements]
    row = f"[{''.join(f'#{part}' for part in parts)}]"
    if accent := _accent(node):
        return f"math.accent({parts[0]}, {string(accent)})"
    if node.tag in _SCRIPTS:
        base = parts[0] if node.tag.startswith("ms") else f"math.limits({parts[0]})"
        return f"math.attach({base}, {', '.join(map('{}: {}'.format, _SCRIPTS[node.tag], parts[1:]))})"
    if node.tag == "mfrac":
        return f"math.frac({parts[0]}, {parts[1]})"
    return f"math.sqrt({row})" if node.tag == "msqrt" else f"math.lr({row})" if _is_bracketed(node) else row


def _ems(space: Node) -> float:
    return float(space.attributes.get("width", "0").removesuffix("em"))


def as_omml(node: Node) -> str:
    """The inside of an <m:oMath>."""
    if node.tag == "math" and node.elements[-1:] and node.elements[-1].text in "×⋅·/(":
        return "".join(map(as_omml, node.elements[:-1])) + _run(f"\u2009{node.elements[-1].text}", plain=True)
    if node.tag == "mspace":
        return _run("\u2003" if _ems(node) >= 1 else "\u2009", plain=True)
    if node.attributes == _LEADING_SIGN:
        return _run(f"{node.text}\u00a0", plain=True)
    if node.tag in TOKENS:
        if node.tag == "mo" and node.text[:1].isalpha():
            return _run(f"\u2009{node.text}\u2009", plain=True)
        # As mathematics, a number's commas would be spaced like those of a list.
        is_number = node.tag == "mn" and node.text.replace(".", "").isdigit()
        return _run(
            node.text, plain=not (_is_italic(node) or is_number or (node.tag == "mo" and node.text not in "∑∏"))
        )
    parts = [as_omml(part) for part in node.elements]
    if node.tag in _SCRIPTS:  # LibreOffice refuses an operator with nothing to work on.
        parts = [
            _run(p.text, plain=True) if p.tag == "mo" else omml for p, omml in zip(node.elements, parts, strict=True)
        ]
    if accent := _accent(node):
        return _tag("acc", accPr=f'<m:chr m:val="{accent}"/>', e=parts[0])
    if _is_bracketed(node):
        left, right = (escape(node.elements[end].text) for end in (0, -1))
        return _tag("d", dPr=f'<m:begChr m:val="{left}"/><m:endChr m:val="{right}"/>', e="".join(parts[1:-1]))
    match _SCRIPTS.get(node.tag, node.tag):
        case "b":
            return _tag("sSub", e=parts[0], sub=parts[1])
        case "t":
            return _tag("sSup", e=parts[0], sup=parts[1])
        case "bt":
            return _tag("sSubSup", e=parts[0], sub=parts[1], sup=parts[2])
        case "mfrac":
            return _tag("f", num=parts[0], den=parts[1])
        case "msqrt":
            return _tag("rad", radPr='<m:degHide m:val="1"/>', deg="", e="".join(parts))
    return "".join(parts)


def _tag(name: str, **parts: str) -> str:
    return f"<m:{name}>{''.join(f'<m:{part}>{inner}</m:{part}>' for part, inner in parts.items())}</m:{name}>"


def _run(text: str, plain: bool) -> str:
    look = "<m:rPr><m:nor/></m:rPr>" if plain else ""
    font = '<w:rPr><w:rFonts w:ascii="Cambria Math" w:hAnsi="Cambria Math"/></w:rPr>'
    return f'<m:r>{look}{font}<m:t xml:space="preserve">{escape(text)}</m:t></m:r>'
