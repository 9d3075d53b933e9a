"""Scores predicted support and placement as shared/coreml/README.md says, and shares of the time.

usage: placement_score.py MODELWHY SHARED

It scores the shipped table, and then tables fitted again without the models being scored.
"""

import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from placement_data import UNITS, Label, Plan, Row, ops_of, read_plans
from placement_fit import fit, read_estimates, read_gpu_ratios, to_text

FOLDS = 10
WRAPPERS = {"conv", "linear", "relu", "cast"}  # around the op under test in most models
SHARE_TOLERANCE = 0.02

SCORES: dict[str, tuple[str, Callable[[Row, Label], bool]]] = {
    "support": ("alone", lambda row, op: ("ane" in row["supported"]) == ("ane" in op.supported)),
    "placement": ("in-context", lambda row, op: row["device"] == op.device),
    "share": ("in-context", lambda row, op: abs(row["share"] - op.share) <= SHARE_TOLERANCE),
}


@dataclass
class Tally:
    ops: int = 0
    right_ops: int = 0
    models: int = 0
    wrong_models: list[str] = field(default_factory=list)

    def add(self, name: str, verdicts: list[bool]) -> None:
        self.ops += len(verdicts)
        self.right_ops += sum(verdicts)
        self.models += bool(verdicts)
        if not all(verdicts):
            self.wrong_models.append(name)

    def __str__(self) -> str:
        right_models = self.models - len(self.wrong_models)
        ops = f"{self.right_ops}/{self.ops} ops ({self.right_ops / self.ops:.1%})"
        return f"{ops}, {right_models}/{self.models} models"


def scored(plan: Plan) -> list[Label]:
    """Leaves out ops without a cost, and a relu that costs the same on either side of a switch."""
    labels = [label for label in plan.labels if label.share is not None]
    if plan.table == "alone":
        return labels
    if len(labels) > 1 and labels[-1].type == "relu" and labels[-2].device == "ane":
        labels.pop()
    return [label for label in labels if (plan.name, label.index) != ("mod", 7)]


def score(
    modelwhy: Path, plans: Iterable[Plan], tallies: dict[str, Tally], *flags: str | Path
) -> None:
    for plan in plans:
        rows = ops_of(modelwhy, plan.path, "--compute-units", UNITS[plan.table], *flags)
        pairs = [(rows[label.index], label) for label in scored(plan)]
        for name, (table, is_right) in SCORES.items():
            if plan.table == table:
                tallies[name].add(plan.name, [is_right(row, label) for row, label in pairs])


def new_tallies() -> dict[str, Tally]:
    return {name: Tally() for name in SCORES}


def folds_by_model(plans: list[Plan]) -> list[tuple[set[str], set[str]]]:
    """Pairs of the models to leave out and the models to score."""
    names = sorted({plan.name for plan in plans})
    return [(set(names[i::FOLDS]), set(names[i::FOLDS])) for i in range(FOLDS)]


def folds_by_type(plans: list[Plan]) -> list[tuple[set[str], set[str]]]:
    """Each model is scored with a table that has seen none of its op types but the wrappers."""
    types: dict[str, set[str]] = {}
    for plan in plans:
        types.setdefault(plan.name, set()).update({label.type for label in plan.labels} - WRAPPERS)
    return [
        (
            {name for name in types if types[name] & unseen},
            {name for name in types if types[name] == unseen},
        )
        for unseen in sorted({frozenset(found) for found in types.values() if found}, key=sorted)
    ]


def score_left_out(
    modelwhy: Path, coreml: Path, plans: list[Plan], folds: list[tuple[set[str], set[str]]]
) -> dict[str, Tally]:
    estimates = read_estimates(modelwhy, coreml, plans)
    gpu_ratios = read_gpu_ratios(coreml)
    tallies = new_tallies()
    with tempfile.TemporaryDirectory() as folder:
        rates = Path(folder) / "rates.json"
        for left_out, to_score in folds:
            unseen = {
                label.type for plan in plans if plan.name in left_out for label in plan.labels
            }
            known = [plan for plan in plans if plan.name not in left_out]
            unseen -= {label.type for plan in known for label in plan.labels}
            kept = [e for e in estimates if e.model not in left_out and e.type not in unseen]
            rates.write_text(to_text(fit(known, kept, gpu_ratios)))
            score(
                modelwhy,
                (plan for plan in plans if plan.name in to_score),
                tallies,
                "--rates",
                rates,
            )
    return tallies


def main(modelwhy: Path, coreml: Path) -> None:
    plans = read_plans(coreml)
    shipped = new_tallies()
    score(modelwhy, plans, shipped)
    for title, tallies in {
        "Fitted on all models": shipped,
        f"Models left out, in {FOLDS} folds": score_left_out(
            modelwhy, coreml, plans, folds_by_model(plans)
        ),
        "Op types left out": score_left_out(modelwhy, coreml, plans, folds_by_type(plans)),
    }.items():
        print(title)
        for name, tally in tallies.items():
            print(f"  {name}: {tally}; wrong: {' '.join(tally.wrong_models) or 'none'}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]) / "coreml")
