"""ETDumps, Inspector tables, ETRecords and saved profiles, against the tools that write them."""

import inspect
import json
import re
import statistics
import zipfile
from pathlib import Path

import pytest
import recording
import torch
from executorch.devtools import Inspector
from exporting import Net, write_program, written_by

CALLS = 6
STEP_EVENTS = ("OPERATOR_CALL", "DELEGATE_CALL", "Method::execute")


@pytest.fixture(scope="module")
def inspector(stack_dump):
    return Inspector(etdump_path=str(stack_dump))


def leaves(inspector):
    events = [event for event in inspector.event_blocks[-1].events if event.perf_data]
    return [event for event in events if event.name not in STEP_EVENTS]


def times(listing):
    return [row["time_ms"] for row in listing["ops"]]


def test_times_agree_with_the_inspector(modelwhy, stack, stack_dump, inspector):
    expected = [statistics.median(event.perf_data.raw[1:]) for event in leaves(inspector)]
    assert times(modelwhy.json("ops", stack_dump)) == pytest.approx(expected, abs=1e-9)
    joined = modelwhy.json("ops", stack_dump, stack)
    assert [ms for ms in times(joined) if ms] == pytest.approx([ms for ms in expected if ms])
    assert all(row["basis"] == "measured" and row["outputs"] for row in joined["ops"])

    load, calls = (block.events[-1].perf_data.raw for block in inspector.event_blocks)
    measured = joined["measurement"]
    assert measured["load_ms"] == pytest.approx(load[0])
    assert measured["first_call_ms"] == pytest.approx(calls[0])
    assert measured["call_ms"]["median"] == pytest.approx(statistics.median(calls[1:]))
    assert (measured["calls"], measured["recorded"]["calls"]) == (CALLS - 1, CALLS)
    assert sum(times(joined)) + joined["rest_ms"] == pytest.approx(joined["total_ms"])


def test_parents_are_not_added_to_children(modelwhy, stack, stack_dump, tmp_path):
    dump = recording.retimed(stack_dump, tmp_path / "even", lambda event, call: 1)
    for files in ([dump], [stack, dump]):
        listing = modelwhy.json("ops", *files)
        assert listing["total_ms"] == listing["measurement"]["call_ms"]["median"] == 16
        assert listing["rest_ms"] == 0
    assert modelwhy.json("ops", dump, "--tick-rate", "1e6")["total_ms"] == 16000


@pytest.mark.parametrize("form", ["txt", "tsv", "csv", "md"])
def test_inspector_tables(modelwhy, stack, stack_dump, stack_tables, inspector, tmp_path, form):
    skipped = 1 if form == "csv" else 0  # only the data frame has the first call's own time
    expected = [statistics.median(event.perf_data.raw[skipped:]) for event in leaves(inspector)]
    text = stack_tables[form]
    table = tmp_path / "table"
    for saved in (
        text,
        "\ufeff" + text.replace("\n", "\r\n"),
        f"My profile:\n\n```\n{text}\n```\n",
    ):
        table.write_bytes(saved.encode())
        listing = modelwhy.json("ops", table)
        assert times(listing) == pytest.approx(expected, rel=1e-4, abs=1e-7)
        assert listing["model"]["warnings"] == []
        assert listing["measurement"]["recorded"]["calls"] == CALLS
    types = [row["type"] for row in modelwhy.json("ops", stack, table)["ops"] if row["time_ms"]]
    assert types.count("FullyConnected") == 7


def test_a_table_in_other_units(modelwhy, stack_dump, stack_tables, tmp_path):
    from executorch.devtools.inspector import TimeScale

    (tmp_path / "ms").write_text(stack_tables["tsv"])
    (tmp_path / "us").write_text(
        recording.tables(stack_dump, target_time_scale=TimeScale.US)["tsv"]
    )
    in_ms, in_us = (times(modelwhy.json("ops", tmp_path / name)) for name in ("ms", "us"))
    assert in_us == pytest.approx(in_ms, abs=1e-9)


def test_a_cut_table_gives_its_rows(modelwhy, stack, stack_tables, tmp_path):
    rows = stack_tables["tsv"].splitlines()
    rows[3] = rows[3].replace("\t0.", "\tabout 0.")
    (tmp_path / "table").write_text("\n".join(rows[:12]))
    result = modelwhy("ops", tmp_path / "table", "--json")
    assert "ends before its Method::execute" in result.stderr
    assert "skipped 1 row" in result.stderr
    assert len(json.loads(result.stdout)["ops"]) == 6


@pytest.mark.parametrize("factor", [1, 1e3, 1e6, 1e-3, 7])
def test_delegate_units_are_held_against_the_parent(modelwhy, stack_dump, tmp_path, factor):
    even = recording.read(recording.retimed(stack_dump, tmp_path / "even", lambda event, call: 1))
    for block in even.run_data:
        for event in recording.timed_events(block):
            if not event.name:
                event.start_time, event.end_time = 0, round(1e6 * factor)
    listing = modelwhy.json("ops", recording.write(even, tmp_path / "scaled"))
    assert times(listing) == pytest.approx([1] * 16)
    assert any("delegate's own" in text for text in listing["model"]["remarks"]) == (factor != 1)


def test_a_cut_dump_gives_its_later_calls(modelwhy, stack, stack_dump, inspector, tmp_path):
    whole = stack_dump.read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) * 9 // 12])
    result = modelwhy("ops", stack, tmp_path / "cut", "--json")
    assert "cut off" in result.stderr and "skipped the first 3 of its 7" in result.stderr
    listing = json.loads(result.stdout)
    assert listing["measurement"]["first_call_ms"] is None
    expected = [statistics.median(event.perf_data.raw[2:]) for event in leaves(inspector)]
    assert [ms for ms in times(listing) if ms] == pytest.approx([ms for ms in expected if ms])


@pytest.mark.parametrize("size", [12, 30, 500])
def test_a_dump_with_no_whole_call_is_refused(refusal, stack_dump, tmp_path, size):
    (tmp_path / "cut").write_bytes(stack_dump.read_bytes()[:size])
    assert str(tmp_path / "cut") in refusal(tmp_path / "cut")


def test_a_zipped_dump(modelwhy, stack_dump, tmp_path):
    with zipfile.ZipFile(tmp_path / "attached.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(stack_dump, "etdump.etdp")
        archive.writestr("__MACOSX/._etdump.etdp", b"\0\5\x16\7")
    zipped = modelwhy.json("ops", tmp_path / "attached.zip")
    assert zipped["ops"] == modelwhy.json("ops", stack_dump)["ops"]


def test_evidence_of_another_model_is_left_out(
    modelwhy, left_out, vocoder, stack, stack_dump, stack_tables, tmp_path
):
    (tmp_path / "table").write_text(stack_tables["tsv"])
    repaired = tmp_path / "repaired.pte"
    modelwhy("fix", stack, "-o", repaired, "--no-time", "--force")
    for model in (vocoder, repaired):
        assert "is not a recording of" in left_out(model, stack_dump)
        assert "is not a recording of" in left_out(model, tmp_path / "table")
        assert "is not the ETRecord of" in left_out(model, stack.with_suffix(".etrecord"))


def two_methods(path):
    x = torch.randn(4, 32)
    layer = {"layer": lambda: torch.nn.Linear(32, 32)}
    programs = {
        "forward": Net(lambda net, x: net.layer(x), layer, {}),
        "deep": Net(lambda net, x: net.layer(net.layer(net.layer(x))), layer, {}),
        "choose": Net(
            lambda net, x: torch.cond(x.sum() > 0, torch.erf, lambda x: x.cumsum(0), (x,)), {}, {}
        ),
    }
    write_program({name: torch.export.export(net, (x,)) for name, net in programs.items()}, path)


def test_runs_are_matched_to_methods(modelwhy, left_out, tmp_path):
    model = written_by(two_methods)
    ones = [torch.ones(4, 32)]
    calls = [("deep", ones)] * 3 + [("choose", ones), ("choose", [-ones[0]])] * 2
    dump = recording.record(model, tmp_path / "dump", calls)
    deep = modelwhy.json("ops", model, dump, "--method", "deep")
    assert deep["measurement"]["calls"] == 2
    assert "4 calls of other methods" in deep["model"]["remarks"][0]
    branches = modelwhy.json("ops", model, dump, "--method", "choose")
    assert {"erf", "cumsum"} <= {row["type"] for row in branches["ops"] if row["time_ms"]}
    # `forward` is one delegate call too, but of one product and not three.
    assert "no call of 'forward'" in left_out(model, dump, "--method", "forward")
    only_deep = recording.record(model, tmp_path / "deep", calls[:3])
    assert modelwhy.json(model, only_deep)["model"]["method"] == "deep"
    assert "other methods" not in modelwhy(model, dump).stdout


def calls_of(listing):
    return {method["name"]: method["calls"] for method in listing["methods"]}


def test_a_dump_alone_shows_each_sequence_of_ops(modelwhy, refusal, tmp_path):
    ones = [torch.ones(4, 32)]
    calls = [("deep", ones)] * 3 + [("forward", ones)] * 5
    dump = recording.record(written_by(two_methods), tmp_path / "dump", calls)
    assert calls_of(modelwhy.json("ops", dump)) == {"method1": 3, "method2": 5}
    for name, products in ("method1", 3), ("method2", 1):
        assert len(modelwhy.json("ops", dump, "--method", name)["ops"]) == products
    assert "has no method 'deep'" in refusal("ops", dump, "--method", "deep")


def twin_methods(path):
    layer = {"layer": lambda: torch.nn.Linear(32, 32)}
    net = Net(lambda net, x: net.layer(x), layer, {})
    programs = {name: torch.export.export(net, (torch.randn(4, 32),)) for name in ("left", "right")}
    write_program(programs, path)


def test_calls_that_fit_two_methods_count_once(modelwhy, tmp_path):
    model = written_by(twin_methods)
    dump = recording.record(model, tmp_path / "dump", [("right", [torch.ones(4, 32)])] * 4)
    listing = modelwhy.json("ops", model, dump)
    assert calls_of(listing) == {"left": 4, "right": 0}
    assert "fit right too" in " ".join(listing["model"]["remarks"])
    assert modelwhy.json("ops", model, dump, "--method", "right")["measurement"]["calls"] == 3


def test_a_method_gets_its_own_load_where_the_order_shows_it(modelwhy, tmp_path):
    model, ones = written_by(two_methods), [torch.ones(4, 32)]
    source = recording.record(model, tmp_path / "dump", [("deep", ones), ("forward", ones)])
    dump, loads_ms = recording.read(source), {"deep": 30, "forward": 7}
    *loads, deep, forward = dump.run_data
    for block, ms in zip(loads, loads_ms.values(), strict=True):
        for event in recording.timed_events(block):
            event.start_time, event.end_time = 0, ms * 1_000_000
    at_once = recording.write(dump, tmp_path / "at-once")
    dump.run_data = [loads[0], deep, loads[1], forward]
    on_first_use = recording.write(dump, tmp_path / "on-first-use")
    for name, ms in loads_ms.items():
        for path, expected in (at_once, (37, 2)), (on_first_use, (ms, 1)):
            measured = modelwhy.json("ops", model, path, "--method", name)["measurement"]
            assert (measured["load_ms"], measured["loads"]) == expected
    assert "load 37.0 ms (2 methods)" in " ".join(modelwhy(model, at_once).stdout.split())
    for path in at_once, on_first_use:
        assert modelwhy.json(model, path, "--wall", "1s")["wall"]["load_ms"] == 37


def test_an_etrecord_gives_modules_and_lines(modelwhy, stack, stack_dump, tmp_path):
    # Without its pickles, to show that none is read.
    etrecord = tmp_path / "etrecord"
    with (
        zipfile.ZipFile(stack.with_suffix(".etrecord")) as old,
        zipfile.ZipFile(etrecord, "w") as new,
    ):
        for name in old.namelist():
            if not name.endswith(("_state_dict", "_constants", "_inputs")):
                new.writestr(name, old.read(name))
    listing = modelwhy.json("ops", etrecord, stack_dump, stack, "--by", "module")
    products = [row for row in listing["ops"] if row["type"] == "FullyConnected"]
    layers = [f"blocks.{i}.{name}" for i in range(3) for name in ("up", "down")]
    assert [row["module"] for row in products] == [*layers, "head"]
    line = inspect.getsourcelines(recording.Block.forward)[1] + 1
    assert products[0]["source"] == f"recording.py:{line}"
    assert {group["name"]: group["count"] for group in listing["repeats"]}["blocks.*.norm"] == 3

    alone = modelwhy.json("ops", stack_dump, etrecord)["ops"]
    assert [row["module"] for row in alone[:2]] == ["blocks.0.norm", "blocks.0"]


@pytest.mark.parametrize(
    ("folder", "kept"),
    [
        ("/home/marta/acme/", ""),
        ("/Volumes/acme inc/marta/", ""),
        (r"C:\\Users\\marta\\acme\\", ""),
        ("/Users/marta/acme/lib/python3.12/site-packages/zoo/", "zoo/"),
    ],
)
def test_an_etrecord_gives_no_folders(modelwhy, stack, tmp_path, folder, kept):
    etrecord, page = tmp_path / "etrecord", tmp_path / "r.html"
    with (
        zipfile.ZipFile(stack.with_suffix(".etrecord")) as old,
        zipfile.ZipFile(etrecord, "w") as new,
    ):
        for name in old.namelist():
            place = f"{folder}recording.py".encode()
            data = old.read(name)
            if name.endswith("/forward"):
                data = re.sub(rb'/[^"]*/recording\.py', lambda _, place=place: place, data)
            new.writestr(name, data)
    result = modelwhy("ops", stack, etrecord, "--json", "--report", page).stdout
    assert not re.search("marta|acme", result + page.read_text())
    assert f'"source": "{kept}recording.py:' in result


def test_modules_are_repeated_blocks_without_an_etrecord(modelwhy, stack, stack_dump):
    for files in ([stack], [stack_dump]):
        groups = modelwhy.json("ops", *files, "--by", "module")["groups"]
        counts = {group["name"]: group["count"] for group in groups}
        assert counts.keys() == {"block1.0", "block1.1", "block1.2", "(other)"}
        assert counts["(other)"] == 1


def test_events_of_other_delegates_are_rows(modelwhy, tmp_path):
    ms = 1_000_000
    hostile = "\x1b[2Jshader"
    call = [
        recording.event("whole graph", 0, 1 * ms, 9 * ms, delegated=True),
        recording.event("copy", 0, 2 * ms, 3 * ms, delegated=True),
        recording.event(hostile, 0, 3 * ms, 8 * ms, delegated=True),
        recording.event("DELEGATE_CALL", 0, 0, 10 * ms),
        recording.event("Method::execute", 0, 0, 10 * ms),
    ]
    dump = recording.dump_of([call], tmp_path / "dump")
    listing = modelwhy.json("ops", dump)
    assert {row["type"]: row["time_ms"] for row in listing["ops"]} == {"copy": 1, hostile: 5}
    assert listing["rest_ms"] == 4
    assert "\x1b" not in modelwhy("ops", dump).stdout + modelwhy(dump).stdout


def write_coreml(path):
    from executorch import exir
    from executorch.backends.apple.coreml.partition import CoreMLPartitioner

    model = torch.nn.Sequential(
        torch.nn.Conv2d(64, 64, 3), torch.nn.ReLU(), torch.nn.Conv2d(64, 8, 3)
    )
    program = torch.export.export(model.eval(), (torch.randn(1, 64, 64, 64),))
    lowered = exir.to_edge_transform_and_lower(program, partitioner=[CoreMLPartitioner()])
    path.write_bytes(lowered.to_executorch().buffer)


def test_coreml_events_give_devices_and_times(modelwhy, left_out, stack, tmp_path):
    model, ms = written_by(write_coreml), 1_000_000
    ops = modelwhy.json("ops", model)["ops"]
    assert [row["type"] for row in ops] == ["cast", "conv", "relu", "conv", "cast"]
    units, edges, events = ["CPU", "GPU", "GPU", "NE", "CPU"], [0, 1, 5, 6, 9, 10], []
    for row, unit, start, end in zip(ops, units, edges, edges[1:], strict=False):
        fields = {
            "preferredComputeUnit": unit,
            "supportedComputeUnits": [unit, "CPU"],
            "outputNames": [row["name"]],
            "operatorName": f"ios17.{row['type']}",
            "estimatedCost": (end - start) / 10,
        }
        metadata = json.dumps(fields).encode()
        events.insert(0, recording.event(row["name"], 0, start * ms, end * ms, True, metadata))
    events += [
        recording.event(name, 0, 0, 10 * ms) for name in ("DELEGATE_CALL", "Method::execute")
    ]
    dump = recording.dump_of([events] * 2, tmp_path / "dump")
    for files in ([dump], [model, dump]):
        rows = modelwhy.json("ops", *files)["ops"]
        assert [row["device"] for row in rows] == ["cpu", "gpu", "gpu", "ane", "cpu"]
        assert [row["time_ms"] for row in rows] == pytest.approx([1, 4, 1, 3, 1])
        assert {row["basis"] for row in rows} == {"planned"}
    assert modelwhy.json(model, dump, "--wall", "1s", "--calls", 100)["wall"]["outside_ms"] == 0
    assert "is not a recording of" in left_out(stack, dump)


def test_a_saved_profile_is_evidence(modelwhy, left_out, vocoder, stack, tmp_path):
    saved = tmp_path / "saved.json"
    saved.write_text(modelwhy("profile", vocoder, "--json").stdout)
    profile = json.loads(saved.read_text())
    for files in ([saved], [saved, vocoder]):
        assert modelwhy.json("ops", *files)["ops"] == profile["ops"]
        explained = modelwhy.json(*files)
        assert explained["measurement"]["call_ms"] == profile["call_ms"]
        assert explained["roofline"] == profile["roofline"]
    assert explained["findings"][0]["id"] == "constant-work"
    assert "is not a profile of" in left_out(stack, saved)


def test_a_profile_of_the_first_release_opens(modelwhy, vocoder):
    saved = Path(__file__).with_name("saved") / "profile-1.json"
    profile = json.loads(saved.read_text())
    rows = modelwhy.json("ops", saved)["ops"]
    assert [{key: row[key] for key in profile["ops"][0]} for row in rows] == profile["ops"]
    explained = modelwhy.json(saved)
    measured = explained["measurement"] | {"recorded_in": None}
    assert all(measured[key] == profile[key] for key in measured.keys() & profile.keys())
    assert explained["roofline"] == profile["roofline"] and len(measured["variants"]) == 2
    assert modelwhy.json(saved, vocoder)["findings"][0]["id"] == "constant-work"


def test_a_saved_profile_that_lacks_a_field_is_refused(refusal, tmp_path):
    profile = json.loads((Path(__file__).with_name("saved") / "profile-1.json").read_text())
    for key in ("threads", "call_ms", "rest_ms", "total_ms", "ops", "limits", "variants"):
        (tmp_path / "saved").write_text(json.dumps({k: v for k, v in profile.items() if k != key}))
        assert f"'{key}' not found" in refusal(tmp_path / "saved")
