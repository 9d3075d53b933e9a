"""Times repaired files in turns with ONNX Runtime, OpenVINO, LiteRT and ncnn.

All run at fp32 on two threads. A cell is the other's time over the repaired file's, so below 1 the
repaired file loses. Exports and conversions are kept in the cache; the repair is made anew. Flags
after `--` go to `modelwhy fix`, whose result is then timed beside the default repair:

    speed.py corpus other -- --tune --max-growth 300%
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import cpuinfo
from contest import FULL, LOAD_ONLY, QUICK, Outcome, contest
from conversions import one_line, reference_for
from export_cache import ROOT
from peers import PACKAGES
from published import RESULTS, ratio_table
from runtimes import THREADS
from suites import SOURCES, names_in, suite_of

DEFAULT, FLAGGED = "default", "flags"


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "models",
        nargs="+",
        metavar="SET|MODEL",
        help="the sets are corpus (or tuned), other, needless-work and held-out; only held-out "
        "runs without the maintainers' reference data",
    )
    add("--tool", type=Path, default=ROOT / "build/release/modelwhy", help="the modelwhy to run")
    add("--no-default", action="store_true", help="leave out the default repair")
    add(
        "--file",
        type=Path,
        action="append",
        default=[],
        help="time this repaired file, or MODEL.pte of this folder, in place of the default "
        "repair; may be repeated",
    )
    add("--keep", type=Path, metavar="DIR", help="keep the repairs, in DIR/default and DIR/flags")
    add("--quick", action="store_true", help="time for a second, without stock export and PyTorch")
    add("--convert", action="store_true", help="only convert for the peers and check their outputs")
    add("--json", type=Path, metavar="FILE", help="write the results of each set")
    add("--save", action="store_true", help="keep whole sets in results/, for scripts/docs")
    return parser


def parse(arguments: list[str]) -> argparse.Namespace:
    """Adds `names`, the models, and `repairs`, the flags of each repair by its label."""
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    reader = parser()
    options, flags = reader.parse_args(arguments[:cut]), arguments[cut + 1 :]
    sets = {suite: names_in(suite) for suite in SOURCES} | {"corpus": names_in("tuned")}
    known = {name: [name] for names in sets.values() for name in names} | sets
    if unknown := [word for word in options.models if not known.get(word)]:
        choices = " ".join(word for word in known if known[word])
        reader.error(f"no recipe for {' '.join(unknown)}; there are: {choices}")
    options.names = list(dict.fromkeys(name for word in options.models for name in known[word]))
    options.repairs = {} if options.no_default or options.file else {DEFAULT: []}
    options.repairs |= {FLAGGED: flags} if flags else {}
    if not options.repairs and not options.file:
        reader.error("--no-default leaves nothing to time")
    if options.repairs and not options.convert and not options.tool.is_file():
        reader.error(f"there is no {options.tool}")
    for path in options.file:
        if not path.is_dir() and not (path.is_file() and len(options.names) == 1):
            reader.error(f"{path} must be a folder, or the file of the one model that is named")
    is_whole = set(options.models) <= set(sets) and DEFAULT in options.repairs
    if options.save and (options.quick or options.convert or not is_whole):
        reader.error("--save takes a full run of whole sets, with the default repair")
    return options


def repair(tool: Path, stock: Path, flags: list[str], output: Path) -> str | None:
    """Why there is no repaired file, if there is none."""
    output.parent.mkdir(parents=True, exist_ok=True)
    output.unlink(missing_ok=True)
    command = [str(tool.resolve()), "fix", str(stock.resolve()), "-o", str(output), *flags]
    run = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if run.returncode == 0 and output.exists():
        return None
    return one_line(f"fix ended with {run.returncode}: {run.stderr[-250:] or run.stdout[-250:]}")


def measure(name: str, options: argparse.Namespace) -> Outcome:
    reference = reference_for(name)
    if options.convert:
        return contest(name, reference, {}, LOAD_ONLY)
    files = {
        label: path / f"{name}.pte" if path.is_dir() else path
        for label, path in given_files(options).items()
    }
    failures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for label, flags in options.repairs.items():
            output = (options.keep or Path(scratch)) / label / f"{name}.pte"
            if failure := repair(options.tool, reference / "stock.pte", flags, output):
                failures[label] = failure
            else:
                files[label] = output
        outcome = contest(name, reference, files, QUICK if options.quick else FULL)
    outcome.missing |= failures
    return outcome


def given_files(options: argparse.Namespace) -> dict[str, Path]:
    return {f"file {path}": path for path in options.file}


def labels_of(options: argparse.Namespace) -> list[str]:
    return [*given_files(options), *options.repairs]


def ratios_of(outcomes: dict[str, Outcome], label: str) -> dict[str, dict[str, float]]:
    return {name: one.ratios_to(label) for name, one in outcomes.items() if label in one.times}


def result_of(outcomes: dict[str, Outcome], options: argparse.Namespace) -> dict[str, Any]:
    """`models` has the ratios to the first repaired file, and `variants` those to the others."""
    cpu = cpuinfo.get_cpu_info()
    vectors = next((name for name in ("avx512f", "avx2") if name in cpu["flags"]), cpu["arch"])
    first, *others = labels_of(options)
    details = {
        part: {
            name: dict(sorted(getattr(one, part).items()))
            for name, one in outcomes.items()
            if getattr(one, part)
        }
        for part in ("missing", "warnings", "converters", "errors")
    }
    return {
        "processor": f"{cpu['brand_raw']}, family {cpu.get('family')}",
        "vectors": vectors.removesuffix("f").lower(),
        "threads": THREADS,
        "versions": {name: metadata.version(name) for name in ("executorch", "torch", *PACKAGES)},
        "flags": options.repairs.get(FLAGGED, []),
        "models": ratios_of(outcomes, first),
        "variants": {label: ratios_of(outcomes, label) for label in others},
        "milliseconds": {name: one.milliseconds() for name, one in outcomes.items()},
        **details,
    }


def print_progress(name: str, outcome: Outcome) -> None:
    times = ", ".join(f"{key} {ms:g}" for key, ms in outcome.milliseconds().items())
    print(f"{name}: {times} ms" if times else name, flush=True)
    keys_by_note: dict[str, list[str]] = {}
    for key, note in sorted((outcome.missing | outcome.warnings).items()):
        keys_by_note.setdefault(note, []).append(key)
    for note, keys in keys_by_note.items():
        print(f"  {', '.join(keys)}: {note}", flush=True)


def print_tables(suite: str, outcomes: dict[str, Outcome], options: argparse.Namespace) -> None:
    labels = labels_of(options)
    for label in labels:
        if models := ratios_of(outcomes, label):
            title = " ".join(options.repairs.get(label) or [label])
            table = ratio_table(models, {labels[0]: labels[0]}, aligned=True)
            print(f"\n{'corpus' if suite == 'tuned' else suite}, {title}\n\n{table}")


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])  # for `fix` too
    suites: dict[str, dict[str, Outcome]] = {}
    is_complete = True
    for name in options.names:
        outcome = suites.setdefault(suite_of(name), {})[name] = measure(name, options)
        print_progress(name, outcome)
        is_complete &= not outcome.missing.keys() & {"stock", *labels_of(options)}
    for suite, outcomes in suites.items():
        print_tables(suite, outcomes, options)
    if options.json or options.save:
        results = {suite: result_of(outcomes, options) for suite, outcomes in suites.items()}
        if options.json:
            options.json.write_text(json.dumps(results, indent=2) + "\n")
        for suite, result in results.items() if options.save else ():
            path = RESULTS / f"{suite}-{result['vectors']}.json"
            path.write_text(json.dumps(result, indent=2) + "\n")
    return 0 if is_complete else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
