"""Which columns a model will use. That finds the header, and spares the user questions about the rest."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]*)`
      | \bQ\(\s*(?P<quote>['"])(?P<quoted>.*?)(?P=quote)\s*\)
      | '[^']*' | "[^"]*"
      | \d[\w.]* | \.\d\w*
      | (?P<call>[^\W\d][\w.]*\s*\()
      | [^\W\d]\w*\s*=(?!=)
      | (?P<name>[^\W\d](?:[\w.]|[^\x00-\x7f\s])*)
      | (?P<sign>[-+~.()])""",
    re.VERBOSE,
)


def name_key(name: str) -> str:
    """What is left of a name without its letter case, its spacing and the way its accents are stored."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


@dataclass(frozen=True)
class Wanted:
    named: frozenset[str] = frozenset()
    dropped: frozenset[str] = frozenset()
    everything: bool = True
    """Whether columns that nobody names are used too, as under a formula's `.`."""
    dates_matter: bool = True
    """False when the names only mirror another file's columns, so that a date among them is not modelled."""

    @classmethod
    def of(cls, formula: str | None, also: Iterable[str] = (), without: Iterable[str] = ()) -> "Wanted":
        """Read the names off a formula, which is not evaluated.

        >>> wanted = Wanted.of("y ~ . + np.log(`net pay`) - id")
        >>> sorted(wanted.named), wanted.uses("age"), wanted.uses("id")
        (['net pay', 'y'], True, False)
        """
        named, everything, minus = set(also), formula is None, False
        dropped: set[str] = set()
        brackets: list[tuple[bool, bool]] = []  # for each open one: is it a call, and is it subtracted
        for token in _TOKEN.finditer(formula or ""):
            in_call = any(call for call, _ in brackets)
            subtracted = minus != (brackets[-1][1] if brackets else False)
            if name := token["ticked"] or token["quoted"] or token["name"]:
                (dropped if subtracted and not in_call else named).add(name)
            elif token["call"] or token["sign"] == "(":
                brackets.append((bool(token["call"]), subtracted))
                minus = False
            elif token["sign"] == ")":
                del brackets[-1:]
                minus = False
            elif token["sign"] == ".":
                everything = everything or not in_call
            elif token["sign"]:
                minus = token["sign"] == "-"
        return cls(frozenset(named - set(without)), frozenset((dropped - named) | set(without)), everything)

    def uses(self, column: str) -> bool:
        if column in self.dropped:
            return False
        return self.everything or column in self.named or any(n.startswith(f"{column}.") for n in self.named)

    def needs_exact_date(self, column: str) -> bool:
        """A date that only `.` reaches is left out of the model, whichever way it is read."""
        return self.dates_matter and (not self.named or column in self.named)

    def count_in(self, cells: Iterable[str]) -> int:
        """How many of the wanted names are among these cells."""
        return len({name_key(name) for name in self.named} & {name_key(cell) for cell in cells})

    def respell(self, names: Sequence[str]) -> list[str]:
        """A file's names, spelt as the formula spells them wherever only one column fits."""
        mentioned = self.named | self.dropped
        asked, offered = defaultdict(list), defaultdict(list)
        for name in mentioned.difference(names):
            asked[name_key(name)].append(name)
        for name in names:
            offered[name_key(name)].append(name)
        spelling = {
            offered[key][0]: spellings[0]
            for key, spellings in asked.items()
            if len(spellings) == len(offered[key]) == 1 and offered[key][0] not in mentioned
        }
        return [spelling.get(name, name) for name in names]
