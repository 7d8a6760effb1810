"""`/tag-box.js`: the modules of static/tag-box/ as one script, which runs as a classic script or as a module.

The modules share one scope in it, so their top-level names must differ, and an import cannot rename.
"""

import json
import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

_SOURCES = Path(__file__).with_name("static") / "tag-box"
_IMPORT = re.compile(r'^import .+ from "\./([\w-]+\.js)";\n', re.MULTILINE)
_STYLE_IMPORT = re.compile(r'^import (\w+) from "\./([\w-]+\.css)" with \{ type: "css" \};', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


@cache
def tag_box_script() -> str:
    modules = {path.name: path.read_text("utf-8") for path in sorted(_SOURCES.glob("*.js"))}
    order = TopologicalSorter({name: _IMPORT.findall(source) for name, source in modules.items()}).static_order()
    joined = "\n".join(
        _STYLE_IMPORT.sub(_inline_style, _EXPORT.sub("", _IMPORT.sub("", modules[name]))) for name in order
    )
    return f'(() => {{\n"use strict";\n{joined}}})();\n'


def _inline_style(statement: re.Match[str]) -> str:
    name, file = statement.groups()
    return (
        f"const {name} = new CSSStyleSheet();\n{name}.replaceSync({json.dumps((_SOURCES / file).read_text('utf-8'))});"
    )
