"""The plans recorded on an M4 in shared/coreml, beside what modelwhy reads from the same models."""

import csv
import json
import math
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

UNITS = {"alone": "all", "in-context": "cpu-ane"}


@dataclass(frozen=True)
class Label:
    index: int
    type: str
    device: str
    supported: frozenset[str]
    share: float | None


@dataclass(frozen=True)
class Plan:
    """One model's recorded plan. Its `name` is shared by every record of the same op under test."""

    table: str
    name: str
    path: Path
    labels: list[Label]


def ops_of(modelwhy: Path, *arguments: str | Path) -> list[Row]:
    done = subprocess.run(
        [modelwhy, "ops", "--json", *arguments], stdout=subprocess.PIPE, check=True
    )
    rows: list[Row] = json.loads(done.stdout)["ops"]
    return rows


def read_plans(coreml: Path) -> list[Plan]:
    plans = []
    for table in UNITS:
        by_name: dict[str, list[Label]] = {}
        with (coreml / "placement-m4" / f"{table}.tsv").open(newline="") as file:
            for name, index, op, _, device, supported, share in csv.reader(file, delimiter="\t"):
                if op != "ERROR":
                    label = Label(
                        int(index),
                        op.rpartition(".")[2],
                        device.lower(),
                        frozenset(supported.lower().split(",")),
                        None if share == "-" else float(share),
                    )
                    by_name.setdefault(name, []).append(label)
        folder = coreml / "placement-m4" / table
        plans += [
            Plan(table, name, folder / f"{name}.mlpackage", labels)
            for name, labels in by_name.items()
        ]
    return plans


def elements_in(tensor: str) -> int:
    """For a type as modelwhy prints it, such as f16[1,64,32,32]."""
    return math.prod(int(size) for size in re.findall(r"\d+", tensor.partition("[")[2]))


def bytes_in(tensor: str) -> int:
    bits = re.search(r"\d+", tensor.partition("[")[0])
    return elements_in(tensor) * (int(bits[0]) // 8 if bits else 1)
