"""Which parts of an assessment a template or a plot reads, so that they are worked out before it is rendered."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import jinja2
from jinja2 import nodes

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.report.templating import Environment
from stepwise_stats.report.views.run import CONTRASTS, VARIED
from stepwise_stats.report.writers.page import templates_folder

Finisher = Callable[[set[str]], Assessment]
"""Works out these parts of an assessment."""
ADJUSTED = "adjustment.table"
_OF_EFFECTS = {"effects", "plot forest", "plot effects", "plot importance", "plot groups", "groups_of_leading"}
# Each part that takes a fit, to the attributes and the kinds of plot that read it.
_READERS = {
    "findings": {"findings", "provenance", "intervals", "overstated", "policy"},
    ADJUSTED: {"final", "intervals", "policy", "plot refit", *_OF_EFFECTS},
    CONTRASTS: _OF_EFFECTS,
    VARIED: {"varied"},
    "margins.drivers": _OF_EFFECTS,
    "samples.performance": {"performance", "policy", "plot", "accuracy", "baseline"},
    "accuracy.intervals": {"limits", "corrected_limits"},
    "accuracy.calibration": {"plot smooth_calibration"},
    "samples.refit": {"refits", "refit", "plot refit"},
    "diagnostics.tests": {"checks", "diagnostics", "serial_tests"},
    "diagnostics.stationarity": {"stationarity"},
    "selection.final.term_tests": {"terms", "policy"},
    "selection.coefficient_path": {"plot coefficients"},
    "challengers": {"challengers", "distinct_challengers"},
    "lifted": {"lifted"},
    "methods": {"methods", "distinct_methods"},
    "exercise": {"exercise"},
    "agreement": {"agreement"},
    "validation.performance": {"resampled", "why_not_resampled", "policy", "plot optimism", "plot noise"},
    "validation.shrinkable": {"shrinkage"},
    "validation.inclusion": {"plot inclusion", "plot models"},
    "validation.path": {"plot score", "plot holdout", "plot validation"},
    "validation.full_model": {"validation.full_model"},
    "validation.deciding_rows": {"typical", "deciding_columns"},
    "validation.coefficients": {"validation.coefficients", "plot stability"},
    "validation.noise": {"noise", "plot noise"},
    "validation_findings": {"findings", "validation_findings"},
}
_ANYTHING = "*"


def of_plot(kind: str) -> set[str]:
    return _parts({"plot", f"plot {kind}"})


def of_template(jinja: Environment, source: str, family: str) -> set[str]:
    """From the syntax trees of a template and of those that it extends, includes or imports."""
    reader = _Reader(jinja)
    reader.walk(jinja.tree_of(source), own=True, replaced=set())
    reader.follow(f"families/{family}.html.j2", set())
    while called := reader.macros.keys() & (reader.words | reader.names):
        for macro, own in (found for name in called for found in reader.macros.pop(name)):
            reader.walk(macro, own, set())
    return _parts(reader.words)


def _parts(words: Iterable[str]) -> set[str]:
    return {part for part, readers in _READERS.items() if not {*readers, _ANYTHING}.isdisjoint(words)}


class _Reader:
    """Gathers the attributes and plots that templates name. A macro counts once it is named, and a block unless it
    is replaced. Where the user's own template computes such a name, it may read anything."""

    def __init__(self, jinja: Environment) -> None:
        self.jinja = jinja
        self.words: set[str] = set()
        self.names: set[str] = set()
        self.macros: dict[str, list[tuple[nodes.Macro, bool]]] = defaultdict(list)
        self.seen: set[tuple[str, frozenset[str]]] = set()

    def follow(self, name: str, replaced: set[str]) -> None:
        if (name, frozenset(replaced)) not in self.seen and self.jinja.loader:
            self.seen.add((name, frozenset(replaced)))
            try:
                source, file, _ = self.jinja.loader.get_source(self.jinja, name)
            except jinja2.TemplateNotFound:  # Rendering says so, if it gets that far.
                return
            self.walk(self.jinja.tree_of(source), not str(file).startswith(str(templates_folder())), replaced)

    def walk(self, parent: nodes.Node, own: bool, replaced: set[str]) -> None:
        for node in parent.iter_child_nodes():
            match node:
                case nodes.Macro(name=name):
                    self.macros[name].append((node, own))
                    continue
                case nodes.Block(name=name) if name in replaced:
                    continue
                case nodes.Extends(template=nodes.Const(value=name)):
                    blocks = parent.find_all(nodes.Block)
                    whole = {b.name for b in blocks if all(n.name != "super" for n in b.find_all(nodes.Name))}
                    self.follow(name, replaced | whole)
                case nodes.Include(template=nodes.Const(value=name)) | nodes.Import(template=nodes.Const(value=name)):
                    self.follow(name, set())
                case nodes.Assign(target=nodes.Name(name="like"), node=nodes.Const(value=name)):
                    self.follow(f"families/{name}.html.j2", set())
                case nodes.Name(name=name):
                    self.names.add(name)
                case nodes.Getattr(attr=name) | nodes.Getitem(arg=nodes.Const(value=name)):
                    self.words |= {name, f"{_last_name(node.node)}.{name}"}
                case nodes.Call(args=[nodes.Const(value=kind), *_]) if _last_name(node.node) in ("plot", "figure"):
                    self.words |= {"plot", f"plot {kind}"}
                case _ if own and _computes_a_name(node):
                    self.words.add(_ANYTHING)
            self.walk(node, own, replaced)


def _last_name(node: nodes.Node) -> str:
    return getattr(node, "attr", None) or getattr(node, "name", "")


def _computes_a_name(node: nodes.Node) -> bool:
    match node:
        case nodes.Call():
            return _last_name(node.node) in ("plot", "figure")
        case nodes.Getitem():
            return _last_name(node.node) in ("run", "rivals", "provenance", "performance", "resampled", "final")
        case nodes.Filter():
            return node.name == "attr"
    return isinstance(node, nodes.Extends | nodes.Include | nodes.Import | nodes.FromImport)
