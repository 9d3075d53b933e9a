"""Times one model in turns: its repaired files, the stock export, eager PyTorch and the peers."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from conversions import Unavailable
from peers import ROUTES, difference_in, start_peer
from runtime_process import RuntimeProcess
from runtimes import THREADS


@dataclass(frozen=True)
class Effort:
    seconds: float
    least_rounds: int
    rivals: tuple[str, ...]


FULL = Effort(5, 7, ("stock", "pytorch", *ROUTES))
QUICK = Effort(1, 3, (*ROUTES,))
LOAD_ONLY = Effort(0, 0, (*ROUTES,))


@dataclass
class Outcome:
    """Each by the name of a runtime or the label of a repaired file."""

    times: dict[str, list[float]] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    converters: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)

    def milliseconds(self) -> dict[str, float]:
        return {key: rounded(statistics.median(times) * 1e3) for key, times in self.times.items()}

    def ratios_to(self, label: str) -> dict[str, float]:
        """Each other time over this file's, round by round. Its own is in milliseconds."""
        ratios = {
            key: rounded(
                statistics.median(a / b for a, b in zip(times, self.times[label], strict=True))
            )
            for key, times in self.times.items()
            if key != label
        }
        if peers := [ratios[peer] for peer in ROUTES if peer in ratios]:
            ratios["fastest"] = min(peers)
        return {"repaired_ms": self.milliseconds()[label]} | ratios


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def take_turns(processes: dict[str, RuntimeProcess], effort: Effort, outcome: Outcome) -> None:
    order = list(processes)
    deadline, rounds = time.monotonic() + effort.seconds, 0
    while order and (rounds < effort.least_rounds or time.monotonic() < deadline):
        for key in order.copy():
            try:
                outcome.times.setdefault(key, []).append(processes[key].turn())
            except Unavailable as reason:
                outcome.missing[key] = str(reason)
                del outcome.times[key]
                order.remove(key)
        rounds += 1


def contest(name: str, reference: Path, repaired: dict[str, Path], effort: Effort) -> Outcome:
    outcome, processes = Outcome(), {}
    files = repaired | {"stock": reference / "stock.pte"}

    def start(key: str) -> None:
        try:
            if key in ROUTES:
                process, outcome.converters[key] = start_peer(key, name, reference)
            elif key in files:
                process = RuntimeProcess("executorch", files[key], reference)
            elif (reference / "outputs.npz").exists():
                process = RuntimeProcess("pytorch", Path(name), reference)
            else:
                raise Unavailable("PyTorch would quantize in another way")
        except Unavailable as reason:
            outcome.missing[key] = str(reason)
            return
        processes[key] = process
        if process.error is not None:
            outcome.errors[key] = rounded(process.error)
        # Still timed, since some flags of `fix` are meant to change outputs.
        if difference := difference_in(process):
            outcome.warnings[key] = difference

    keys = [*repaired, *effort.rivals]
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(start, keys))
        take_turns({key: processes[key] for key in keys if key in processes}, effort, outcome)
    finally:
        for process in processes.values():
            process.close()
    return outcome
