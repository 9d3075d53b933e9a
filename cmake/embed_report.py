"""Joins the HTML report's page, its scripts and its libraries, and writes them as C++ strings.

usage: embed_report.py PAGE_FOLDER NODE_MODULES OUT.cpp NOTICES.txt
"""

import base64
import hashlib
import html
import re
import sys
from pathlib import Path

LIBRARIES = ("d3/dist/d3.min.js", "dagre/dist/dagre.min.js")
# Each module in those two files, and its Debian package.
BUNDLED = {
    "d3": "node-d3",
    "dagre": "node-dagre-layout",
    "graphlib": "node-graphlibrary",
    "lodash": "node-lodash",
}


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def notices_in(modules: Path) -> str:
    def notice(module: str, package: str) -> str:
        own = modules / module / "LICENSE"
        return read(own if own.exists() else Path("/usr/share/doc", package, "copyright"))

    return "\n".join(f"==== {name} ====\n\n{notice(name, deb)}" for name, deb in BUNDLED.items())


def policy_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def page_around_data(folder: Path, modules: Path) -> list[str]:
    # The scripts share one scope. Only main.js does anything as it loads, so it comes last.
    scripts = sorted(folder.glob("*.js"), key=lambda path: (path.name == "main.js", path.name))
    parts = {
        "style": read(folder / "style.css"),
        "libraries": "\n;".join(read(modules / name) for name in LIBRARIES),
        "script": "\n".join(['"use strict";', *map(read, scripts)]),
    }
    if any(re.search("</script|<!--", text, re.IGNORECASE) for text in parts.values()):
        sys.exit("a script holds text that would end its element")
    parts |= {f"{name}_hash": policy_source(text) for name, text in parts.items()}
    parts["notices"] = html.escape(notices_in(modules))
    halves = read(folder / "page.html").split("@data@")
    return [re.sub(r"@(\w+)@", lambda name: parts[name[1]], half) for half in halves]


def main(folder: str, modules: str, source: str, notices: str) -> None:
    halves = page_around_data(Path(folder), Path(modules))
    functions = "".join(
        f'std::string_view report_{name}() {{ return R"report({text})report"sv; }}\n'
        for name, text in zip(("head", "tail"), halves, strict=True)
    )
    Path(source).write_text(
        "#include <string_view>\nusing namespace std::literals;\n"
        f"namespace modelwhy {{\n{functions}}}\n",
        encoding="utf-8",
    )
    Path(notices).write_text(notices_in(Path(modules)), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
