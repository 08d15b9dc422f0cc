"""A TOML file of settings, as the same names and values that the flags give."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stepwise_stats.cli.flags import FILE_OPTIONS, RESAMPLING, SEARCH_OPTIONS
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.trust import require_safe
from stepwise_stats.files.reading import existing
from stepwise_stats.settings import accepting, anything, is_switch, list_of, require_known, table_of

_SECTIONS = {
    "options": SEARCH_OPTIONS,
    "file": FILE_OPTIONS,
    "validation": ["validate", *RESAMPLING],
    "monitor": ["by", "every"],
}
_text = accepting(lambda v: isinstance(v, str), "text in quotes")
# The settings that no option's own check sees.
_READERS = {
    **dict.fromkeys(["data", "formula", "save", "predictions", *_SECTIONS["monitor"]], _text),
    **dict.fromkeys(["output", "template"], list_of(_text)),
    "predict": anything,
    "report": table_of(anything),
    "validate": accepting(is_switch, "true or false"),
}


def with_config(given: dict[str, Any], unused: Sequence[str] = ()) -> dict[str, Any]:
    """The flags, over the settings of the config file that they name, less those that the command has no use for."""
    if "config" not in given:
        return given
    path = existing(Path(given["config"]))
    try:
        settings = _flattened(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        _anchor_paths(settings, path.parent)
    except (tomllib.TOMLDecodeError, UnicodeError, OSError) as error:
        raise StepwiseError(f"Cannot read {path} as TOML in UTF-8: {error}.") from error
    except StepwiseError as error:
        raise StepwiseError(f"In {path}: {error}") from error
    settings = {name: value for name, value in settings.items() if name not in unused}
    if not given.get("trust"):
        _refuse_code({name: value for name, value in settings.items() if name not in given}, path)
    if "output" in given and len(settings.get("template", [])) > 1:
        del settings["template"]  # they were paired with the file's own outputs
    return settings | given


def is_template_file(template: str) -> bool:
    return bool(Path(template).suffix)


def _refuse_code(settings: dict[str, Any], path: Path) -> None:
    if "formula" in settings:
        require_safe(settings["formula"])
    if "prepare" in settings:
        raise StepwiseError(f"{path} names a transformer in prepare, which is code. If you trust it, add --trust.")
    for template in filter(is_template_file, settings.get("template", [])):
        raise StepwiseError(
            f"{path} names the template {template}, and a template can run any code. If you trust both, add --trust."
        )


def _flattened(document: dict[str, Any]) -> dict[str, Any]:
    """The sections only keep a file tidy: a setting means the same at the top."""
    anywhere = [*_READERS, *(name for names in _SECTIONS.values() for name in names)]
    settings: dict[str, Any] = {}
    for key, value in document.items():
        is_section = key in _SECTIONS and isinstance(value, dict)
        for written, item in value.items() if is_section else [(key, value)]:
            name = written.replace("-", "_")
            require_known([name], anywhere, "setting", elsewhere=_SECTIONS)
            if name in settings:
                raise StepwiseError(f"{name} is set twice. Keep one.")
            settings[name] = _READERS.get(name, anything)(name, item)
    return settings


def _anchor_paths(settings: dict[str, Any], folder: Path) -> None:
    def anchored(value: Any) -> Any:
        if isinstance(value, str):
            return folder / os.path.expanduser(value)  # noqa: PTH111, since Path raises for an unknown user
        if isinstance(value, list):
            return [anchored(item) for item in value]
        if isinstance(value, dict):
            is_one_file = "path" in value
            return {key: item if is_one_file and key != "path" else anchored(item) for key, item in value.items()}
        return value

    for name in {"data", "output", "save", "predict", "predictions", "holdout"} & settings.keys():
        settings[name] = anchored(settings[name])
    if "template" in settings:
        settings["template"] = [anchored(name) if is_template_file(name) else name for name in settings["template"]]
    style = settings.get("report", {}).get("style")
    if isinstance(style, dict) and "logo" in style:
        style["logo"] = anchored(style["logo"])
