"""Keeps exported models between runs of the tests and benchmarks.

An export's folder is named by a hash of its recipe and of the exporters' versions, so a change to
either makes it anew. Processes that want the same export wait for the one that makes it.
"""

import ast
import fcntl
import functools
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("MODELWHY_CACHE", Path.home() / ".cache/modelwhy"))
SHARED = Path(os.environ.get("MODELWHY_SHARED", ROOT.parent / "shared"))
EXPORTERS = ("executorch", "torch", "torchao", "coremltools", "timm", "torchvision", "transformers")


@functools.cache
def versions() -> str:
    return " ".join(f"{name}=={metadata.version(name)}" for name in EXPORTERS)


def folder_for(kind: str, recipe: str) -> Path:
    key = hashlib.sha256(f"{versions()}\n{recipe}".encode()).hexdigest()[:16]
    return CACHE / "exports" / kind / key


def made_once(kind: str, recipe: str, write: Callable[[Path], object]) -> Path:
    """The folder that `write` fills. What a failed or killed `write` leaves is not used."""
    folder = folder_for(kind, recipe)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.with_suffix(".done").exists() or not folder.exists():
            folder.with_suffix(".done").unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            write(folder)
            folder.with_suffix(".done").touch()
    return folder


@functools.cache
def statements_in(path: Path) -> list[ast.stmt]:
    return ast.parse(path.read_text()).body


@functools.cache
def code_in(*paths: Path) -> str:
    """Without comments and layout, which change no export."""
    return "\n".join(ast.unparse(statement) for path in paths for statement in statements_in(path))


def names_set_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def names_read_by(statement: ast.stmt) -> set[str]:
    """A decorator's arguments are part of a recipe. The decorator, which makes a test, is not."""
    decorators = [getattr(d, "func", d) for d in getattr(statement, "decorator_list", [])]
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if name not in decorators}


def definitions(path: Path, names: Iterable[str], seen: set[tuple[Path, str]]) -> Iterable[str]:
    """The code that sets `names` in a module, and all that it uses there or in a neighbour."""
    for name in sorted(names):
        if (path, name) in seen:
            continue
        seen.add((path, name))
        for statement in statements_in(path):
            if name not in names_set_by(statement):
                continue
            if isinstance(statement, ast.Import | ast.ImportFrom):
                yield from imported(path, statement, name, seen)
            else:
                yield ast.unparse(statement)
                yield from definitions(path, names_read_by(statement), seen)


def imported(
    path: Path, statement: ast.Import | ast.ImportFrom, name: str, seen: set[tuple[Path, str]]
) -> Iterable[str]:
    source = next((alias.name for alias in statement.names if alias.asname == name), name)
    module = statement.module if isinstance(statement, ast.ImportFrom) else source
    neighbour = path.with_name(f"{module}.py")
    if not neighbour.exists():
        yield f"{name} is {source} of {module}"
    elif isinstance(statement, ast.ImportFrom):
        yield from definitions(neighbour, [source], seen)
    else:
        yield code_in(neighbour)


def code_of(function: Any) -> str:
    """The top-level statement that holds `function`, with the code that it uses."""
    path, line = Path(function.__code__.co_filename), function.__code__.co_firstlineno
    holder = next(s for s in statements_in(path) if line <= (s.end_lineno or 0))
    used = definitions(path, names_read_by(holder), set())
    return "\n".join([function.__qualname__, ast.unparse(holder), *used])
