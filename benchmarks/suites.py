"""The sets of models that speed.py times. Listing them imports no PyTorch."""

import ast
import importlib
from pathlib import Path
from typing import Any

from export_cache import SHARED, code_in, names_set_by, statements_in

HERE = Path(__file__).parent
CORPUS = [SHARED / "corpus/build.py", SHARED / "corpus/nets.py"]
# The first file of each sets RECIPES.
SOURCES = {
    "tuned": CORPUS,
    "other": [HERE / "other_models.py", *CORPUS],
    "needless-work": [HERE / "needless_work.py", HERE / "other_models.py", *CORPUS],
    "held-out": [HERE / "held_out.py"],
}


def names_in(suite: str) -> list[str]:
    """Empty for a suite whose recipes are in reference data that is not here."""
    if not all(path.exists() for path in SOURCES[suite]):
        return []
    statement = next(s for s in statements_in(SOURCES[suite][0]) if "RECIPES" in names_set_by(s))
    table = next(node for node in ast.walk(statement) if isinstance(node, ast.Dict))
    return [ast.literal_eval(key) for key in table.keys if key]


def suite_of(name: str) -> str:
    return next(suite for suite in SOURCES if name in names_in(suite))


def code_behind(name: str) -> str:
    return code_in(*SOURCES[suite_of(name)]) + name


def stock_export(name: str) -> Path:
    module = importlib.import_module("held_out" if suite_of(name) == "held-out" else "corpus")
    return Path(module.path_of(name))


def recipe_of(name: str) -> Any:
    """With the weights and the inputs of the stock export."""
    import torch

    suite = suite_of(name)
    module = importlib.import_module("corpus" if suite == "tuned" else SOURCES[suite][0].stem)
    torch.manual_seed(0)
    recipes = getattr(module, "RECIPES", None) or module.exporter.RECIPES
    recipe = recipes[name]()
    recipe.model.eval()
    return recipe
