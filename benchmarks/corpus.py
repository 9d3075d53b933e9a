"""The reference models' recipes, which are kept outside the repository."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

SHARED = Path(os.environ.get("MODELWHY_SHARED", Path(__file__).resolve().parents[2] / "shared"))
CACHE = Path(os.environ.get("MODELWHY_CACHE", Path.home() / ".cache/modelwhy"))

sys.dont_write_bytecode = True
sys.path.insert(0, str(SHARED / "corpus"))
exporter: Any = importlib.import_module("build")
