"""Tries `fix` on random programs. It resumes where it stopped, and prints its counts.

    random_campaign.py 0 2000 results.jsonl            seeds 0 to 1999
    random_campaign.py 0 2000 results.jsonl --faults   only those that failed, after a mend
    random_campaign.py 17 18 results.jsonl --show      with the source of each program that fails

Exports are cached, so a new results file repeats only the checks.
"""

import argparse
import dataclasses
import gc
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
from random_programs.generate import generate
from random_programs.judge import Verdict, judge, make_calls, run

ROOT = Path(__file__).resolve().parents[2]
TOOL = os.environ.get("MODELWHY", ROOT / "build/release/modelwhy")
CACHE = Path(os.environ.get("MODELWHY_CACHE", Path.home() / ".cache/modelwhy"))
NOT_TRIED = ("does not export", "does not run", "exported wrong")
FAULTS = ("rejected", "error", "wrong", "bad plan", "crash")


def try_in_child(program, path, sender):
    """Sends, before each step, the verdict that holds if the process dies in it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the runtime's log
    sender.send(Verdict("does not run"))
    calls = make_calls(program)
    expected = run(path, calls)
    sender.send(Verdict("crash"))
    with tempfile.TemporaryDirectory() as folder:
        try:
            sender.send(judge(program, path, Path(folder, "fixed.pte"), TOOL, calls, expected))
        except Exception as error:
            sender.send(Verdict("crash", repr(error)))


def try_program(program):
    path = program.path(CACHE)
    refusal = path.with_suffix(".txt")
    if not path.exists() and not refusal.exists():
        try:
            program.export(path)
        except Exception as error:
            refusal.write_text(repr(error)[:300])
    if refusal.exists():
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


def summarize(results):
    outcomes = Counter(result["outcome"] for result in results.values())
    print("tried:", outcomes.total() - sum(outcomes[name] for name in NOT_TRIED), dict(outcomes))
    print("passes:", dict(Counter(name for r in results.values() for name in r["passes"])))
    faults = [seed for seed, result in results.items() if result["outcome"] in FAULTS]
    print("faults:", *faults)
    return bool(faults)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("results", type=Path)
    parser.add_argument("--faults", action="store_true")
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)  # threads do not survive a fork
    portable_lib._unsafe_reset_threadpool(1)
    (CACHE / "random").mkdir(parents=True, exist_ok=True)
    gc.freeze()  # or the collector takes a fifth of each export

    options.results.touch()
    results = {r["seed"]: r for r in map(json.loads, options.results.read_text().splitlines())}
    for seed in range(options.first, options.end):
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
                print(program.path(CACHE), program.describe(), sep="\n", flush=True)
    return summarize(results)


if __name__ == "__main__":
    raise SystemExit(main())
