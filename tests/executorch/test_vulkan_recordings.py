"""Dumps made by hand, in the order and with the names that VulkanBackend.cpp logs."""

import itertools
import json

import on_vulkan
import pytest
import recording
import torch
from exporting import Recipe, written_by

MS = 1_000_000
COPY_IN, COPY_OUT, STAGING, WAIT, TRACING = 0.5, 0.25, 0.125, 1.0, 2.0
SHADERS = {"linear": ("linear_naive_float", [3.0, 7.0]), "relu": ("clamp_float", [0.75])}


def two_layers(path):
    on_vulkan.lower(Recipe(on_vulkan.two_layers, ((8, 64),), on_vulkan.LAYERS).program(), path)


def three_layers(path):
    def layers(m, x):
        return m.h(on_vulkan.two_layers(m, x))

    members = on_vulkan.LAYERS | {"h": lambda: torch.nn.Linear(32, 32)}
    on_vulkan.lower(Recipe(layers, ((8, 64),), members).program(), path)


def shaders_of(model, first_id=40):
    """The operator, shader, operator's id and time of each, as the backend would name them."""
    (graph,) = on_vulkan.graphs_in(model).values()
    times = {kind: itertools.cycle(ms) for kind, (_, ms) in SHADERS.items()}
    shaders = [("aten.of_an_earlier_graph.default", "nchw_to_image_float", first_id, STAGING)]
    for number, call in enumerate(graph.chain, first_id + 1):
        if (kind := call.name.split(".")[1]) in SHADERS:
            shaders.append((call.name, SHADERS[kind][0], number, next(times[kind])))
    return [*shaders, (call.name, "image_to_nchw_float", number + 1, STAGING)]


def dump_of(model, path, release="1.2", gpu_zero=9_000 * MS, gpu_rate=1.0):
    shaders, events, clock = shaders_of(model), [], 5 * MS

    def span(name, ms):
        nonlocal clock
        if release == "1.2":
            events.append(recording.event(name, 0, clock, clock + round(ms * MS), True))
        clock += round(ms * MS)

    span("ETVK_COPY_INPUTS", COPY_IN)
    span("ETVK_COMPUTE_GRAPH_EXECUTE", WAIT + sum(shader[-1] for shader in shaders))
    for place, (op, shader, number, ms) in enumerate(shaders):
        operator = {"name": op, "args": [{"type": "DOUBLE", "value": "BARE"}]}
        fields = {"operator": operator, "kernel_name": shader, "operator_id": number}
        name = json.dumps(fields | {"dispatch_id": place}).replace('"BARE"', "inf")
        start, gpu_zero = gpu_zero, gpu_zero + round(ms * gpu_rate * MS)
        name = f"{shader}_{place}" if release == "1.0" else name
        events.append(recording.event(name, 0, start, gpu_zero, True))
    clock += round(TRACING * MS)
    span("ETVK_COPY_OUTPUTS", COPY_OUT)
    if release == "1.2":
        events.append(recording.event("ETVK_EXECUTE", 0, 5 * MS, clock, True))
    events += [recording.event(x, 0, 5 * MS, clock) for x in ("DELEGATE_CALL", "Method::execute")]
    return recording.dump_of([events] * 3, path)


def times_by_type(listing):
    times = {}
    for row in listing["ops"]:
        if row["time_ms"]:
            times.setdefault(row["type"], []).append(round(row["time_ms"], 6))
    return times


NODES = {kind: ms for kind, (_, ms) in SHADERS.items()}
CALL_MS = COPY_IN + COPY_OUT + 2 * STAGING + WAIT + TRACING + 10.75


@pytest.mark.parametrize("gpu_zero", [0, 5 * MS + 1, 9_000 * MS], ids=["before", "among", "after"])
def test_each_event_counts_once(modelwhy, tmp_path, gpu_zero):
    model = written_by(two_layers)
    dump = dump_of(model, tmp_path / "dump", gpu_zero=gpu_zero)
    joined, alone = modelwhy.json("ops", model, dump), modelwhy.json("ops", dump)
    copies = {"copy_to_gpu": [COPY_IN + STAGING], "copy_to_cpu": [STAGING + COPY_OUT]}
    assert times_by_type(joined) == NODES | copies
    assert joined["between_ops_ms"] == pytest.approx(WAIT + TRACING)
    copies = {"copy_to_gpu": [COPY_IN, STAGING], "copy_to_cpu": [STAGING, COPY_OUT]}
    assert times_by_type(alone) == NODES | copies | {"submit and wait": [WAIT]}
    for listing in joined, alone:
        assert (listing["total_ms"], listing["stall_ms"]) == pytest.approx((CALL_MS, 0))


def test_the_inspectors_tables(modelwhy, tmp_path):
    model = written_by(two_layers)
    dump = dump_of(model, tmp_path / "dump")
    expected = times_by_type(modelwhy.json("ops", model, dump))
    for form, text in recording.tables(dump).items():
        (tmp_path / form).write_text(text)
        assert times_by_type(modelwhy.json("ops", model, tmp_path / form)) == expected, form


@pytest.mark.parametrize("release", ["1.0", "1.1"])
def test_releases_that_log_only_shaders(modelwhy, tmp_path, release):
    model = written_by(two_layers)
    listing = modelwhy.json("ops", model, dump_of(model, tmp_path / "dump", release))
    assert times_by_type(listing) == NODES | {"copy_to_gpu": [STAGING], "copy_to_cpu": [STAGING]}


@pytest.mark.parametrize(("rate", "remark"), [(0, "did not time"), (52, "GPU's clock")])
def test_a_gpu_with_a_wrong_clock_or_none(modelwhy, tmp_path, rate, remark):
    model = written_by(two_layers)
    listing = modelwhy.json("ops", model, dump_of(model, tmp_path / "dump", gpu_rate=rate))
    assert remark in " ".join(listing["model"]["remarks"])
    assert sum(row["time_ms"] for row in listing["ops"]) == pytest.approx(CALL_MS - TRACING)


def test_the_shaders_of_another_model(left_out, stack, tmp_path):
    two, three = written_by(two_layers), written_by(three_layers)
    for ours, theirs in (two, three), (three, two), (stack, two):
        assert "is not a recording of" in left_out(ours, dump_of(theirs, tmp_path / "dump"))
