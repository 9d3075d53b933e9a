"""Copies the licence of the Debian or Homebrew package that owns each FILE.

usage: copy_licenses.py FOLDER FILE...

A file of neither gets a warning, since an install for one's own use needs no licences.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path


def from_debian(file: Path) -> dict[str, Path]:
    if not shutil.which("dpkg-query"):
        return {}
    # A package may list under /lib what is found under /usr/lib.
    query = ["dpkg-query", "--search", "*" + str(file).removeprefix("/usr")]
    owners = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    package = owners.partition(":")[0]
    notice = Path("/usr/share/doc", package, "copyright")
    if not notice.is_file():
        return {}
    # The notice only names the long licences, whose texts Debian keeps in one place.
    words = set(re.findall(r"[\w.-]*\w", notice.read_text(errors="replace")))
    common = Path("/usr/share/common-licenses").glob("*-*")
    texts = {text.name: text for text in common if text.name in words}
    return {package: notice, **texts}


def from_homebrew(file: Path) -> dict[str, Path]:
    return {
        f"{keg.parent.name}-{text.stem}": text
        for keg in file.parents
        if keg.parent.parent.name == "Cellar"
        for pattern in ("LICEN[CS]E*", "COPYING*")
        for text in keg.glob(pattern)
    }


def main(folder: str, *files: str) -> None:
    for file in (Path(name).resolve() for name in files):
        licenses = from_debian(file) or from_homebrew(file)
        if not licenses:
            print(f"warning: no licence found for {file}", file=sys.stderr)
        for name, text in licenses.items():
            shutil.copyfile(text, Path(folder, f"{name}.txt"))


if __name__ == "__main__":
    main(*sys.argv[1:])
