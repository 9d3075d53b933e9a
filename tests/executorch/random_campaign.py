"""Tries `fix` on random programs. It resumes where it stopped, and prints its counts.

    random_campaign.py results.jsonl 0:2000            seeds 0 to 1999
    random_campaign.py results.jsonl 0:2000 --faults   only those that failed, after a mend
    random_campaign.py results.jsonl 17 40 --show      with the source of each program that fails

Exports are cached, so a new results file repeats only the checks.
"""

import argparse
import dataclasses
import json
import logging
import multiprocessing
import os
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import torch
from executorch.extension.pybindings import portable_lib
from export_cache import ROOT
from random_programs.generate import generate
from random_programs.judge import Verdict, judge, trials_of

TOOL = os.environ.get("MODELWHY", ROOT / "build/release/modelwhy")
NOT_JUDGED = ("does not export", "does not run", "exported wrong", "left alone")
# Of 2,123 programs, 5.4% were not judged. A run of `FEW` is too short for a share to mean much.
MOST_NOT_JUDGED, FEW = 0.1, 30
FAULTS = ("rejected", "error", "wrong", "bad plan", "crash")
KNOWN_FAULTS = {
    (532, "rejected"),
    (1454, "rejected"),
    (1556, "rejected"),
    (1594, "rejected"),
}  # see CONTRIBUTING.md
LEAST_REWRITTEN = 0.75  # the share of programs that some pass must change


def try_in_child(program, path, sender):
    """Sends, before each step, the verdict that holds if the process dies in it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the runtime's log
    sender.send(Verdict("does not run"))
    trials = trials_of(program, path)
    sender.send(Verdict("crash"))
    with tempfile.TemporaryDirectory() as folder:
        try:
            sender.send(judge(program, path, Path(folder, "fixed.pte"), TOOL, trials))
        except Exception as error:
            sender.send(Verdict("crash", repr(error)))


def try_program(program):
    path = program.exported()
    if (refusal := path.with_suffix(".txt")).exists():
        return Verdict("does not export", refusal.read_text())
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=try_in_child, args=(program, path, sender)
    )
    child.start()
    child.join()
    while receiver.poll():
        verdict = receiver.recv()
    return verdict


def complaints_about(results):
    """Besides faults, a run fails that has proved little."""
    failed = {(seed, r["outcome"]) for seed, r in results.items() if r["outcome"] in FAULTS}
    if faults := sorted(failed - KNOWN_FAULTS):
        yield f"faults: {faults}"
    if len(results) <= FEW:
        return
    not_judged = sum(result["outcome"] in NOT_JUDGED for result in results.values())
    if not_judged > MOST_NOT_JUDGED * len(results):
        yield f"{not_judged} of {len(results)} programs were not judged"
    rewritten = sum(bool(result["passes"]) for result in results.values())
    if rewritten < LEAST_REWRITTEN * len(results):
        yield f"passes changed only {rewritten} of {len(results)} programs"


def summarize(results):
    print("outcomes:", dict(Counter(result["outcome"] for result in results.values())))
    print("passes:", dict(Counter(name for r in results.values() for name in r["passes"])))
    print("trials:", dict(Counter(name for r in results.values() for name in r["trials"])))
    complaints = list(complaints_about(results))
    print(*complaints or ["no faults"], sep="\n")
    return bool(complaints)


def seeds_in(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("seeds", type=seeds_in, nargs="+")
    parser.add_argument("--faults", action="store_true")
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)  # threads do not survive a fork
    portable_lib._unsafe_reset_threadpool(1)

    options.results.touch()
    results = {r["seed"]: r for r in map(json.loads, options.results.read_text().splitlines())}
    for seed in (seed for seeds in options.seeds for seed in seeds):
        earlier = results.get(seed, {}).get("outcome")
        if earlier not in (FAULTS if options.faults else (None,)):
            continue
        program = generate(seed)
        verdict = try_program(program)
        results[seed] = {"seed": seed} | dataclasses.asdict(verdict)
        with options.results.open("a") as file:
            print(json.dumps(results[seed]), file=file)
        if verdict.outcome in FAULTS:
            print(seed, verdict.outcome, verdict.detail, flush=True)
            if options.show:
                print(program.exported(), program.describe(), sep="\n", flush=True)
    return summarize(results)


if __name__ == "__main__":
    raise SystemExit(main())
