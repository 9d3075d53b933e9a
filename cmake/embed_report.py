"""Joins the HTML report's page, its scripts and d3, and writes them as C++ strings.

usage: embed_report.py PAGE_FOLDER D3_MODULES D3_LICENCE OUT.cpp
"""

import base64
import hashlib
import html
import re
import sys
from pathlib import Path

# The modules of d3 5 that the page uses, each after those that it needs.
D3_MODULES = """array axis collection color dispatch ease format hierarchy path selection time timer
    drag interpolate shape time-format scale transition zoom"""


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def policy_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def page_around_data(folder: Path, modules: Path, notice: Path) -> list[str]:
    # The scripts share one scope. Only main.js does anything as it loads, so it comes last.
    scripts = sorted(folder.glob("*.js"), key=lambda path: (path.name == "main.js", path.name))
    libraries = [modules / f"d3-{name}/dist/d3-{name}.min.js" for name in D3_MODULES.split()]
    parts = {
        "style": read(folder / "style.css"),
        "libraries": "\n;".join(map(read, libraries)),
        "script": "\n".join(['"use strict";', *map(read, scripts)]),
    }
    if any(re.search("</script|<!--", text, re.IGNORECASE) for text in parts.values()):
        sys.exit("a script holds text that would end its element")
    parts |= {f"{name}_hash": policy_source(text) for name, text in parts.items()}
    parts["notices"] = html.escape(read(notice))
    halves = read(folder / "page.html").split("@data@")
    return [re.sub(r"@(\w+)@", lambda name: parts[name[1]], half) for half in halves]


def main(folder: str, modules: str, notice: str, source: str) -> None:
    halves = page_around_data(Path(folder), Path(modules), Path(notice))
    functions = "".join(
        f'std::string_view report_{name}() {{ return R"report({text})report"sv; }}\n'
        for name, text in zip(("head", "tail"), halves, strict=True)
    )
    Path(source).write_text(
        "#include <string_view>\nusing namespace std::literals;\n"
        f"namespace modelwhy {{\n{functions}}}\n",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
