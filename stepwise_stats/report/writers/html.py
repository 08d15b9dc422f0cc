"""The body as one offline web page, with no script."""

from html import escape

from stepwise_stats.report.content import Style
from stepwise_stats.report.writers.columns import fit, width_of
from stepwise_stats.report.writers.equations import pieces
from stepwise_stats.report.writers.numbering import CAPTIONED, in_contents
from stepwise_stats.report.writers.page import Document, asset, palette
from stepwise_stats.report.writers.tree import INLINE, VOID, Node, data_uri

_PHONE_LINE = 22
"""The characters of a formula that fit across a phone."""
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
@page {{ size: {paper}; }}
{css}</style>
</head>
<body>
<main class="stepwise-document">
{logo}{body}</main>
</body>
</html>
"""


def write(document: Document) -> bytes:
    style = document.style
    logo = f'<img class="logo" alt="Logo" src="{data_uri(*style.logo)}">\n' if style.logo else ""
    page = _PAGE.format(
        title=escape(document.title),
        paper=style.paper,
        css=_css(style) + asset("page.css"),
        logo=logo,
        body=_inner(document.body, document.body),
    )
    return page.encode("utf-8")


def fragment(body: Node) -> str:
    """The body for a page that is not ours, such as a notebook's: its styles reach nothing outside it."""
    return f'<div class="stepwise-document"><style>{_css(Style())}</style>\n{_inner(body, body)}</div>'


def _css(style: Style) -> str:
    settings = "".join(f" --{name}: {colour};" for name, colour in palette(style).items())
    font = f' --font: "{style.font}", sans-serif;' if style.font else ""
    return f".stepwise-document {{{settings}{font} }}\n{asset('body.css')}"


def _inner(node: Node, body: Node) -> str:
    return "".join(
        escape(child, quote=False) if isinstance(child, str) else _element(child, node, body) for child in node.children
    )


def _element(node: Node, parent: Node, body: Node) -> str:
    if node.tag == "math":
        parts = (escape(p) if isinstance(p, str) else _mathml(p) for p in pieces(node, _PHONE_LINE))
        return f'<span class="maths">{"".join(parts)}</span>'
    attributes, inner = dict(node.attributes), _inner(node, body)
    if node.tag == "nav":
        entries = (
            f'<li><a href="#{escape(h.attributes["id"])}">{_numbered(h.number)}{escape(h.text)}</a></li>'
            for h in in_contents(body)
        )
        attributes["aria-label"] = "Contents"
        inner = f'<p class="kicker">Contents</p><ol>{"".join(entries)}</ol>'
    elif node.tag in ("caption", "figcaption"):
        inner = _numbered(f"{CAPTIONED[parent.tag]} {parent.number}.") + inner
    elif node.tag in ("h2", "h3") and node.number:
        inner = _numbered(node.number) + inner
    elif node.tag == "table":
        attributes["style"] = f"--share:{sum(fit(node, 105)[0]):.2f}"
    elif node.padding:
        attributes["style"] = f"--pad:{width_of(node.padding):.2f}ch"
    elif node.tag == "td" and len(node.text) > 16 and not node.has("num"):
        attributes["class"] = f"{attributes.get('class', '')} long".strip()
        if all(isinstance(child, str) for child in node.children):
            inner = inner.replace("_", "_<wbr>")
    if node.tag == "caption" or (node.tag == "td" and node.span > 1):
        inner = f'<span class="still">{inner}</span>'
    markup = _markup(node.tag, attributes, inner)
    if node.tag == "table" or (node.tag, parent.tag) == ("img", "figure"):
        markup = f'<div class="scroll" tabindex="0">{markup}</div>'
    return markup if node.tag in (*INLINE, "td", "th") else markup + "\n"


def _markup(tag: str, attributes: dict[str, str], inner: str) -> str:
    opening = tag + "".join(f' {name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<{opening}>" if tag in VOID else f"<{opening}>{inner}</{tag}>"


def _mathml(node: Node) -> str:
    inner = "".join(escape(child) if isinstance(child, str) else _mathml(child) for child in node.children)
    return _markup(node.tag, node.attributes, inner)


def _numbered(number: str) -> str:
    return f'<span class="number">{number}</span> '
