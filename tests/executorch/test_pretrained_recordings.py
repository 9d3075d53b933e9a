"""Each time that is reported of a real recording, against the Inspector's raw events."""

import functools
import re
import statistics

import numpy as np
import pretrained
import pytest
from executorch.devtools import Inspector

# The calls of each method, in the order of their first.
METHODS = {
    "whisper": {"encoder": 3, "decoder": 3 * pretrained.TOKENS},
    "reranker": {"forward": 12},
}
each_method = pytest.mark.parametrize(
    ("model", "method"), [(model, method) for model in METHODS for method in METHODS[model]]
)


def files_of(model, *endings):
    return [getattr(pretrained, model)() / f"model.{ending}" for ending in endings]


@functools.cache
def blocks_of(model):
    loads, *calls = Inspector(etdump_path=str(*files_of(model, "etdump"))).event_blocks
    return loads, dict(zip(METHODS[model], calls, strict=True))


def leaves_by_instruction(block):
    """The times in each call of each kernel, and of each event inside a delegate."""
    leaves = {}
    for event in block.events[:-1]:
        found = leaves.setdefault(event._instruction_id, [])
        if not (found and event.name.endswith("_CALL")):
            found.append(event.perf_data.raw[1:])
    return leaves


@each_method
def test_times_agree_with_the_inspector(modelwhy, model, method):
    listing = modelwhy.json(
        "ops", *files_of(model, "pte", "etdump", "etrecord"), "--method", method
    )
    assert listing["model"]["warnings"] == []
    loads, blocks = blocks_of(model)
    first, *later = blocks[method].events[-1].perf_data.raw
    measured = listing["measurement"]
    assert measured["load_ms"] == pytest.approx(sum(loads.events[-1].perf_data.raw))
    assert (measured["loads"], measured["calls"]) == (len(blocks), METHODS[model][method] - 1)
    assert measured["first_call_ms"] == pytest.approx(first)
    spread = [measured["call_ms"][key] for key in ("low", "median", "high")]
    assert spread == pytest.approx(np.percentile(later, [10, 50, 90]))

    leaves, reported = leaves_by_instruction(blocks[method]), {}
    for row in listing["ops"]:
        reported[row["instruction"]] = reported.get(row["instruction"], 0) + row["time_ms"]
    medians = {place: sum(map(statistics.median, times)) for place, times in leaves.items()}
    assert reported == pytest.approx(medians, abs=1e-9)

    between = np.median(later - np.sum([ms for times in leaves.values() for ms in times], axis=0))
    rest = max(statistics.median(later) - sum(medians.values()), 0)
    assert listing["between_ops_ms"] == pytest.approx(min(between, rest), abs=1e-6)
    assert listing["stall_ms"] == pytest.approx(max(rest - between, 0), abs=1e-6)


@each_method
def test_each_product_has_the_time_of_its_event(modelwhy, model, method):
    rows = modelwhy.json("ops", *files_of(model, "pte", "etdump"), "--method", method)["ops"]
    events = [event for event in blocks_of(model)[1][method].events if event.is_delegated_op]
    products = [e for e in events if re.match("Fully Connected|Batch Matrix|Convolution", e.name)]
    ours = [row for row in rows if re.match("FullyConnected|BatchMatrix|Conv2d", row["type"])]
    assert len(ours) == len(products) > 30
    for row, event in zip(ours, products, strict=True):
        # A product is also charged for an operator that XNNPACK adds to prepare its input.
        own, before = (
            statistics.median(e.perf_data.raw[1:]) for e in (event, events[events.index(event) - 1])
        )
        assert row["time_ms"] in (pytest.approx(own), pytest.approx(own + before))


def call_ms(model, method):
    return statistics.median(blocks_of(model)[1][method].events[-1].perf_data.raw[1:])


def guard_ms(model, method):
    """The six kernels that PyTorch's attention runs after each softmax, by the Inspector."""
    kernels = [e for e in blocks_of(model)[1][method].events if e.name.startswith("native_call_")]
    names = "eq", "logical_not", "any", "logical_not", "full_like", "where"
    types = [re.sub(r"native_call_|\..*", "", event.name) for event in kernels]
    starts = [i for i in range(len(types)) if sorted(types[i : i + 6]) == sorted(names)]
    guards = [event for start in starts for event in kernels[start : start + 6]]
    return len(guards), sum(statistics.median(event.perf_data.raw[1:]) for event in guards)


def first_screen(modelwhy, *arguments):
    return " ".join(" ".join(modelwhy(*arguments).stdout.splitlines()[:24]).split())


def test_whispers_first_screen_has_its_largest_cause(modelwhy):
    files, calls = files_of("whisper", "pte", "etdump", "etrecord"), METHODS["whisper"]
    found = {(one["method"], one["id"]): one for one in modelwhy.json(*files)["findings"]}
    guard, keys = found["encoder", "softmax-guard"], found["decoder", "unchanged-input"]
    assert (len(guard["ops"]), guard["time_ms"]) == pytest.approx(guard_ms("whisper", "encoder"))
    # Four layers project 1,500 frames of 384 to keys and to values.
    projections = [op for op in keys["ops"] if op["type"] == "FullyConnected"]
    assert [op["flops"] for op in projections] == [2 * 1500 * 384 * 384] * 8
    assert keys["time_ms"] == pytest.approx(sum(op["time_ms"] for op in keys["ops"]))

    total_ms = sum(count * call_ms("whisper", method) for method, count in calls.items())
    costs = {key: calls[key[0]] * one["time_ms"] for key, one in found.items() if one["share"]}
    method, largest = max(costs, key=costs.get)
    assert found[method, largest] in (guard, keys)
    screen = first_screen(modelwhy, *files)
    assert re.search(r"In (\w+), ", screen)[1] == method and f"1. {largest} " in screen
    for one in guard, keys:
        assert f"({costs[one['method'], one['id']] / total_ms:.0%} of the workload)" in screen
    for method, count in calls.items():
        row = rf"{method} {count} ([\d.]+) ms {count * call_ms('whisper', method) / total_ms:.0%}"
        assert float(re.search(row, screen)[1]) == pytest.approx(call_ms("whisper", method), 5e-3)


def test_the_rerankers_first_screen_is_at_the_users_size(modelwhy):
    files = files_of("reranker", "pte", "etdump", "etrecord")
    pairs, length = pretrained.PAIRS, pretrained.LENGTH
    flags = "--shape", f"input_ids={pairs}x{length}"
    listing, report = modelwhy.json("ops", *files, *flags), modelwhy.json(*files, *flags)
    count, ms = guard_ms("reranker", "forward")
    largest = max(report["findings"], key=lambda one: one["time_ms"] or 0)
    (guard,) = (one for one in report["findings"] if one["id"] == "softmax-guard")
    assert (len(guard["ops"]), guard["time_ms"]) == pytest.approx((count, ms))
    screen = first_screen(modelwhy, *files, *flags)
    assert f"{pairs}x{length} for input_ids, attention_mask, token_type_ids" in screen
    assert f"1. {largest['id']} " in screen
    # Six layers of width 384 and 1,536, then a pooler and a score for the first token.
    tokens = pairs * length
    layer = tokens * (4 * 384 * 384 + 2 * 384 * 1536) + 2 * tokens * length * 384
    matmuls = [op for op in listing["ops"] if re.match("FullyConnected|BatchMatrix", op["type"])]
    assert sum(op["flops"] for op in matmuls) == 2 * (6 * layer + pairs * (384 * 384 + 384))


def test_a_dump_without_its_model_shows_both_methods(modelwhy):
    def calls_in(*endings):
        listing = modelwhy.json("ops", *files_of("whisper", *endings))
        return {method["name"]: method["calls"] for method in listing["methods"]}

    assert calls_in("etdump", "etrecord") == calls_in("etdump", "pte") == METHODS["whisper"]
    assert calls_in("etdump") == {"method1": 3, "method2": 3 * pretrained.TOKENS}


def test_each_is_known_from_the_other(left_out):
    for ours, theirs in ("whisper", "reranker"), ("reranker", "whisper"):
        for ending, words in ("etdump", "not a recording of"), ("etrecord", "not the ETRecord of"):
            assert words in left_out(*files_of(ours, "pte"), *files_of(theirs, ending))


@pytest.mark.long
def test_modules_and_lines_agree_with_the_inspector(modelwhy):
    model, dump, etrecord = files_of("reranker", "pte", "etdump", "etrecord")
    rows = modelwhy.json("ops", model, dump, etrecord)["ops"]
    events = Inspector(etdump_path=str(dump), etrecord=str(etrecord)).event_blocks[-1].events
    origins = {}
    for event in events:
        for node, trace in event.stack_traces.items():
            frames = re.findall(r'File ".*?([^/]+)", line (\d+)', re.sub(".*/torch/.*", "", trace))
            module = list(event.module_hierarchy[node].values())[-1][0]
            origins.setdefault(event._instruction_id, set()).add((module, frames[-1:][0]))
    known = [row for row in rows if row["source"] and row["instruction"] in origins]
    assert known == [row for row in rows if row["type"] not in ("et_view", "sym_size")]
    for row in known:
        line = tuple(row["source"].rpartition("/")[2].split(":"))
        assert (row["module"] or "", line) in origins[row["instruction"]]
