"""Exports two upscalers of the reference set at the sizes of photographs.

usage: large_images.py OUT_DIR [NAME...]
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from corpus import exporter


def at_size(name: str, size: int) -> Callable[[], Any]:
    return lambda: replace(exporter.RECIPES[name](), inputs=exporter.image(size))


RECIPES: dict[str, Callable[[], Any]] = {
    "safmn-1280": at_size("safmn", 1280),
    "esrgan-256": at_size("esrgan", 256),
}

if __name__ == "__main__":
    exporter.build(RECIPES, sys.argv[1:])
