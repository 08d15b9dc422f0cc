"""What a wheel would silently lack. `.ci/run` builds and installs the wheel itself."""

import ast
import configparser
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[1]
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg", encoding="utf-8")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def plain(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_every_subpackage_is_listed():
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "stepwise_stats").rglob("*.py")}
    assert set(SETUP["options"]["packages"].split()) == found | {"stepwise_stats.templates"}


def test_every_template_ships():
    patterns = SETUP["options.package_data"]["stepwise_stats.templates"].split(", ")
    shipped = {path for pattern in patterns for path in (ROOT / "templates").glob(pattern)}
    assert shipped == {path for path in (ROOT / "templates").rglob("[!.]*") if path.is_file()}


def test_every_library_that_the_source_imports_is_declared():
    extras = PROJECT["optional-dependencies"]
    declared = {
        plain(name) for name in (*PROJECT["dependencies"], *extras["dask"], *extras["readstat"], *extras["sklearn"])
    }
    imported = set()
    for path in (ROOT / "stepwise_stats").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    homes = metadata.packages_distributions()
    foreign = imported - sys.stdlib_module_names - {"stepwise_stats"}
    assert {name for name in foreign if not declared & set(map(plain, homes.get(name, [name])))} == set()
