"""Reading a document back, with other people's parsers."""

import itertools

import docx
import lxml.html
import pypdf
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.path import Path
from matplotlib.transforms import Affine2D


def squeezed(text):
    return " ".join(text.split())


def page(result, folder, template="analyst", **content):
    path = result.report(folder / f"{template}.html", template, **content)
    source = path.read_text(encoding="utf-8")
    assert "a part left out of this document" not in source
    return lxml.html.fromstring(source).find(".//main")


def words(element):
    return squeezed(element.text_content())


def rows(main, table):
    """The body of a table, as a list of lists of text."""
    return [[words(cell) for cell in row] for row in main.get_element_by_id(table).findall("tbody/tr")]


def number(text):
    return float(text.replace("−", "-").replace(",", "").rstrip("%"))


def text_of(path):
    if path.suffix == ".pdf":
        return squeezed(" ".join(page.extract_text() for page in pypdf.PdfReader(path).pages))
    if path.suffix == ".docx":
        paragraphs = docx.Document(path).element.xpath("//w:p")
        return squeezed(" ".join(paragraph.text for paragraph in paragraphs))
    return words(lxml.html.fromstring(path.read_text(encoding="utf-8")).find(".//main"))


class Inked(RendererAgg):
    """Notes the outline of each line of text that is drawn."""

    def __init__(self, figure):
        super().__init__(*figure.bbox.size, figure.dpi)
        self.lines = []

    def draw_text(self, gc, x, y, s, prop, angle, ismath=False, mtext=None):
        width, height, descent = self.get_text_width_height_descent(s, prop, ismath)
        corners = [(0, -descent), (width, -descent), (width, height - descent), (0, height - descent), (0, -descent)]
        if s.strip():
            self.lines.append((s, Path(Affine2D().rotate_deg(angle).translate(x, self.height - y).transform(corners))))


def faults(figure):
    """What is wrong with the text of a plot, as it is drawn."""
    figure.dpi = 200
    figure.draw(inked := Inked(figure))
    assert inked.lines
    boxes = [(text, outline, outline.get_extents()) for text, outline in inked.lines]
    found = [f"clipped: {text}" for text, _, box in boxes if figure.bbox.count_contains(box.corners()) < 4]
    found += [f"cut: {text}" for text, _ in inked.lines if "…" in text]
    found += [
        f"overlap: {one} and {other}"
        for (one, outline, box), (other, second, its_box) in itertools.combinations(boxes, 2)
        if box.overlaps(its_box) and outline.intersects_path(second)
    ]
    return found + ["squeezed" for ax in figure.axes if ax.axison and ax.bbox.width < 0.7 * figure.dpi]
