"""Fits src/cost/coreml/m4-rates.json to the plans in shared/coreml.

usage: placement_fit.py MODELWHY SHARED > m4-rates.json

The planner costs most ops by one roofline for each device. A few types have rates of their own,
which for convolutions and linear layers jump between a few levels as the op grows.
"""

import json
import math
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median
from typing import Any

from placement_data import Plan, Row, bytes_in, elements_in, ops_of, read_plans

SOURCE = (
    "Written by benchmarks/placement_fit.py; rates are per millisecond. Plans recorded on an M4 "
    "with macOS 27.0.1 by 751K, github.com/751K/Apple-Neural-Engine-Microarchitecture-Study-M6. "
    "GPU ratios are from one model, recorded in 2024 by Koan-Sin Tan, "
    "github.com/freedomtan/coreml_modelc_profling"
)

DEVICES = ("ane", "cpu")
BACKENDS = {"ane": "ane", "bnns": "cpu"}

# Types that are costed by their flops, and what chooses the level.
LEVELS = {"conv": "intensity", "conv_transpose": "intensity", "linear": "outputs", "rnn": "outputs"}
# Types whose roofline has a flops side.
COUNT_FLOPS = {*LEVELS, "matmul", "max_pool", "avg_pool", "l2_pool"}
# Their recorded refusals name int32, which a rule of its own covers, and not the op.
REFUSED_FOR_INT32 = {"reduce_argmax", "crop_resize"}
NOT_FITTED = {"lstm"}  # 477 ms for 16 small steps

RELU_BYTES_PER_MS = 1e8  # on every backend, which turns a table's shares into times
LEAST_SHARE = 0.003  # shares have four decimals
LEAST_MS = 1e-4
TOLERANCE = 0.05


@dataclass(frozen=True)
class Estimate:
    """The planner's time for one op on one device."""

    model: str
    type: str
    device: str
    ms: float
    flops: float
    bytes: int
    input_elements: int
    outputs: int

    @property
    def intensity(self) -> float:
        return self.flops / self.bytes


def estimate_of(model: str, row: Row, device: str, ms: float) -> Estimate:
    return Estimate(
        model,
        row["type"],
        device,
        ms,
        row["flops"] if row["type"] in COUNT_FLOPS else 0,
        sum(map(bytes_in, [*row["inputs"], row["outputs"][0]])),
        sum(map(elements_in, row["inputs"])),
        elements_in(row["outputs"][0]),
    )


def estimates_in_dump(modelwhy: Path, path: Path) -> list[Estimate]:
    lines = [
        line
        for line in path.read_text().splitlines()
        if "SelectedBackend" in line and "tensor_buffer" not in line
    ]
    found = []
    for row, line in zip(ops_of(modelwhy, path), lines, strict=True):
        steps = re.search(r"dilations = [^(]*\(\[(.*?)\]", line)
        dilation = math.prod(map(int, steps[1].split(","))) if steps else 1
        for backend, ms in re.findall(r'\{"(ane|bnns)", ([\d.e-]+)\}', line):
            estimate = estimate_of(path.stem.rpartition("-")[2], row, BACKENDS[backend], float(ms))
            found.append(replace(estimate, flops=estimate.flops / dilation))
    return found


def estimates_in_table(modelwhy: Path, plan: Plan) -> list[Estimate]:
    pairs = [
        (row, label, label.share)
        for row, label in zip(ops_of(modelwhy, plan.path), plan.labels, strict=True)
        if label.share
    ]
    relus = [(share, row["bytes"]) for row, _, share in pairs if row["type"] == "relu"]
    if not relus:
        return []
    share, size = max(relus)
    total_ms = size / RELU_BYTES_PER_MS / share
    return [
        estimate_of(plan.name, row, label.device, share * total_ms)
        for row, label, share in pairs
        if share >= LEAST_SHARE
    ]


def read_estimates(modelwhy: Path, coreml: Path, plans: list[Plan]) -> list[Estimate]:
    dumps = sorted((coreml / "placement-m4/analytics").glob("*.mil"))
    found = [e for path in dumps for e in estimates_in_dump(modelwhy, path)]
    dumped = {(e.model, e.type, e.outputs) for e in found}
    for plan in plans:
        if plan.table == "in-context":
            # A dump is exact, and shows dilations.
            in_table = estimates_in_table(modelwhy, plan)
            found += [e for e in in_table if (e.model, e.type, e.outputs) not in dumped]
    return [e for e in found if e.ms >= LEAST_MS and e.type not in NOT_FITTED]


def read_gpu_ratios(coreml: Path) -> dict[str, float]:
    """The GPU's estimate over the CPU's, for each type in the one model that has both."""
    ratios = defaultdict(list)
    for line in (coreml / "profiles/without_compute_plan_2.csv").read_text().splitlines()[1:]:
        fields = line.split(", ")
        ratios[fields[1].rpartition(".")[2]].append(float(fields[10]) / float(fields[8]))
    return {op: rounded(median(found)) for op, found in sorted(ratios.items())}


def rounded(number: float) -> float:
    return float(f"{number:.4g}")


def fit_roofline(estimates: list[Estimate], device: str) -> dict[str, float]:
    """Dense convolutions reach the peak, and most types run at the bandwidth."""
    mine = [e for e in estimates if e.device == device]
    convs = [e for e in mine if e.type == "conv"]
    dense = median(e.intensity for e in convs)
    by_type = defaultdict(list)
    for e in mine:
        if e.type not in COUNT_FLOPS:
            by_type[e.type].append(e.bytes / e.ms)
    return {
        "flops": rounded(median(e.flops / e.ms for e in convs if e.intensity >= dense)),
        "bytes": rounded(median(map(median, by_type.values()))),
    }


def fit_levels(estimates: list[Estimate], by: str) -> list[dict[str, float]]:
    """A point for each size seen. A rate seen on one device only takes the nearest known ratio."""
    seen: dict[float, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    by_op: dict[tuple[float, float], dict[str, float]] = defaultdict(dict)
    for e in estimates:
        by_op[float(f"{getattr(e, by):.3g}"), e.flops].setdefault(e.device, e.flops / e.ms)
    ratios = [
        (key, rates["ane"] / rates["cpu"])
        for (key, _), rates in by_op.items()
        if len(rates) == len(DEVICES)
    ]
    for (key, _), rates in by_op.items():
        if ratios:
            ratio = min((abs(math.log(other / key)), ratio) for other, ratio in ratios)[1]
            rates.setdefault("ane", rates.get("cpu", 0) * ratio)
            rates.setdefault("cpu", rates["ane"] / ratio)
        for device, rate in rates.items():
            seen[key][device].append(rate)
    points = [
        {"key": key} | {d: rounded(median(rates[d])) for d in DEVICES if d in rates}
        for key, rates in sorted(seen.items())
    ]

    def is_inside_a_level(i: int) -> bool:
        return 0 < i < len(points) - 1 and all(
            math.isclose(points[i].get(d, 0), points[j].get(d, 0), rel_tol=TOLERANCE)
            for d in DEVICES
            for j in (i - 1, i + 1)
        )

    return [point for i, point in enumerate(points) if not is_inside_a_level(i)]


def fit_element_rate(estimates: list[Estimate], default: dict[str, Any]) -> dict[str, float]:
    """A rate for each device on which it fits clearly better than the roofline."""
    point = {}
    for device in DEVICES:
        mine = [e for e in estimates if e.device == device and e.input_elements]
        if not mine:
            continue
        flops, size = default[device]["flops"], default[device]["bytes"]
        rate = median(e.input_elements / e.ms for e in mine)
        by_roofline = mean(abs(math.log(max(e.flops / flops, e.bytes / size) / e.ms)) for e in mine)
        by_rate = mean(abs(math.log(e.input_elements / rate / e.ms)) for e in mine)
        if by_roofline > by_rate + TOLERANCE:
            point[device] = rounded(rate)
    return point


def fit(
    plans: list[Plan], estimates: list[Estimate], gpu_ratios: dict[str, float]
) -> dict[str, Any]:
    labels = [(plan.table, label) for plan in plans for label in plan.labels]
    seen = {label.type for _, label in labels}
    on_ane = {label.type for _, label in labels if "ane" in label.supported}
    tried_on_gpu = [label for table, label in labels if table == "alone"]
    on_gpu = {label.type for label in tried_on_gpu if "gpu" in label.supported}
    default: dict[str, Any] = {device: fit_roofline(estimates, device) for device in DEVICES}
    default["gpu_over_cpu"] = rounded(median(gpu_ratios.values()))
    rates: dict[str, Any] = {}
    for op in sorted({e.type for e in estimates}):
        mine = [e for e in estimates if e.type == op]
        if op in LEVELS:
            rates[op] = {"per": "flops", "by": LEVELS[op], "points": fit_levels(mine, LEVELS[op])}
        elif point := fit_element_rate(mine, default):
            rates[op] = {"per": "input element", "points": [point]}
    return {
        "chip": "M4",
        "source": SOURCE,
        "default": default,
        "gpu_over_cpu": {
            op: ratio for op, ratio in gpu_ratios.items() if ratio != default["gpu_over_cpu"]
        },
        "refused": {
            "ane": sorted(seen - on_ane - REFUSED_FOR_INT32),
            "gpu": sorted({label.type for label in tried_on_gpu} - on_gpu),
        },
        "rates": rates,
        "seen": sorted(seen),
    }


def to_text(table: dict[str, Any]) -> str:
    """JSON with each innermost object or list on one line."""
    return (
        re.sub(
            r"[{\[][^{}\[\]]*[}\]]",
            lambda found: " ".join(found[0].split()),
            json.dumps(table, indent=2),
        )
        + "\n"
    )


def main(modelwhy: str, shared: str) -> None:
    coreml = Path(shared) / "coreml"
    plans = read_plans(coreml)
    sys.stdout.write(
        to_text(fit(plans, read_estimates(Path(modelwhy), coreml, plans), read_gpu_ratios(coreml)))
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
