"""Reports on files with several methods."""

import csv
import json
import re

import modelwhy as api
import pytest
import recording
import torch
import torch.nn.functional as F
from exporting import Net, write_program, written_by


def write_three_methods(path):
    """`forward` is healthy and slow, `encode` and `step` have a fault, and one is a constant."""
    from executorch import exir
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    def exported(body, shape, **members):
        return torch.export.export(Net(body, members, {}).eval(), (torch.randn(shape),))

    def attend(_, x):
        return F.scaled_dot_product_attention(x, x, x)

    programs = {
        "forward": exported(
            lambda m, x: m.layer(x), (2048, 256), layer=lambda: torch.nn.Linear(256, 2048)
        ),
        "encode": exported(attend, (2, 4, 256, 32)),
        "step": exported(lambda _, x: x.cumsum(0).cumsum(1), (256, 256)),
    }
    lowered = exir.to_edge_transform_and_lower(
        programs, partitioner=[XnnpackPartitioner()], constant_methods={"get_length": 256}
    )
    path.write_bytes(lowered.to_executorch().buffer)


def write_one_that_fails(path):
    """With made-up inputs, `picky` reads past the end of its tensor."""
    methods = {"forward": lambda _, x: x.relu(), "picky": lambda _, x: x[(x * 1e4).long()]}
    x = (torch.zeros(64),)
    write_program({k: torch.export.export(Net(v, {}, {}), x) for k, v in methods.items()}, path)


@pytest.fixture(scope="module")
def three():
    return written_by(write_three_methods)


@pytest.fixture(scope="module")
def dump(three, tmp_path_factory):
    """Two rounds of one `encode` and five `step`, in which each event takes 2 ms."""
    folder = tmp_path_factory.mktemp("three")
    calls = [("encode", [torch.randn(2, 4, 256, 32)]), *[("step", [torch.randn(256, 256)])] * 5]
    raw = recording.record(three, folder / "raw.etdump", calls * 2, tensor_bytes=0)
    return recording.retimed(raw, folder / "three.etdump", lambda *_: 2.0)


@pytest.fixture(scope="module")
def saved(modelwhy, three, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "profile.json"
    path.write_text(modelwhy("profile", three, "--json").stdout)
    return path


def names(result):
    return [method["name"] for method in result["methods"]]


def words(text):
    return " ".join(text.split())


def test_the_fault_of_another_method_comes_first(modelwhy, shared):
    from corpus import built_by

    model = built_by(shared / "corpus/edges.py", "two-methods") / "two-methods.pte"
    result = modelwhy.json(model)
    # A remark may come first, if this machine was busy.
    assert result["summary"].split("Without them: ")[-1].startswith("In encode, ")
    assert names(result) == ["encode", "forward"]
    first = result["findings"][0]
    assert (first["id"], first["method"], first["severity"]) == ("softmax-guard", "encode", "high")
    assert all(method["measurement"]["call_ms"]["median"] > 0 for method in result["methods"])


def test_a_cause_outranks_a_slow_healthy_method(modelwhy, three):
    result = modelwhy.json(three, "--no-run")
    assert names(result) == ["encode", "step", "forward"]
    assert max(result["methods"], key=lambda method: method["call_ms"])["name"] == "forward"
    assert result["workload"]["source"] == "assumed"


def test_todays_fields_are_of_the_default_method(modelwhy, three):
    whole, alone = modelwhy.json("ops", three), modelwhy.json("ops", three, "--method", "forward")
    for field in ("model", "ops", "total_ms", "basis"):
        assert whole[field] == alone[field]
    assert modelwhy.json(three, "--no-run")["model"] == whole["model"]


def test_each_method_gets_what_it_gets_alone(modelwhy, three):
    whole, listing = modelwhy.json(three, "--no-run"), modelwhy.json("ops", three)
    for name in ("encode", "step"):
        alone = modelwhy.json(three, "--no-run", "--method", name)
        assert names(alone) == [name]
        assert [one for one in whole["findings"] if one["method"] == name] == alone["findings"]
        (other,) = (one for one in listing["other_methods"] if one["model"]["method"] == name)
        assert other["ops"] == modelwhy.json("ops", three, "--method", name)["ops"]


def test_a_workload_weighs_the_methods(modelwhy, three):
    result = modelwhy.json(three, "--no-run", "--calls", "encode=1,step=500")
    step, encode, forward = result["methods"]
    assert names(result) == ["step", "encode", "forward"]
    total = encode["call_ms"] + 500 * step["call_ms"]
    assert result["workload"] == {"source": "given", "total_ms": pytest.approx(total)}
    assert step["share"] == pytest.approx(500 * step["call_ms"] / total)
    assert (forward["calls"], forward["share"]) == (0, 0)
    percent = round(100 * step["share"] * result["findings"][0]["share"])
    assert f"({percent}% of the workload). In encode, " in result["summary"]


def test_a_recording_states_its_workload(modelwhy, three, dump):
    result = modelwhy.json(three, dump)
    calls = {method["name"]: (method["calls"], method["basis"]) for method in result["methods"]}
    assert calls == {
        "encode": (2, "measured"),
        "step": (10, "measured"),
        "forward": (0, "predicted"),
    }
    blocks = [block for block in recording.read(dump).run_data if block.name == "Execute"]
    events = (event for block in blocks for event in recording.timed_events(block))
    total_ns = sum(e.end_time - e.start_time for e in events if e.name == "Method::execute")
    assert result["workload"] == {"source": "recorded", "total_ms": pytest.approx(total_ns / 1e6)}


@pytest.mark.parametrize(
    ("flags", "calls", "basis"),
    [
        ((), (2, 10), "recorded"),
        (("--calls", "encode=3", "--calls", "step=7"), (3, 7), "given"),
    ],
)
def test_a_stopwatch_is_split_among_the_methods(modelwhy, three, dump, flags, calls, basis):
    result = modelwhy.json(three, dump, "--wall", "5s", *flags)
    wall, call_ms = result["wall"], {one["name"]: one["call_ms"] for one in result["methods"]}
    expected = {
        name: (count, pytest.approx(count * call_ms[name]))
        for name, count in zip(("encode", "step"), calls, strict=True)
    }
    assert {one["name"]: (one["calls"], one["calls_ms"]) for one in wall["methods"]} == expected
    assert (wall["calls"], wall["calls_basis"]) == (sum(calls), basis)
    assert wall["load_ms"] + wall["calls_ms"] + wall["outside_ms"] == pytest.approx(5000)
    (outside,) = (one for one in result["findings"] if one["id"] == "time-outside-model")
    assert outside["method"] is None


def test_a_stopwatch_shorter_than_the_recording_is_one_round_of_it(modelwhy, three, dump):
    total_ms = modelwhy.json(three, dump)["workload"]["total_ms"]
    wall = modelwhy.json(three, dump, "--wall", f"{total_ms / 2:.0f}ms")["wall"]
    assert {one["name"]: one["calls"] for one in wall["methods"]} == {"encode": 1, "step": 5}
    assert wall["calls_basis"] == "inferred"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--calls", "decode=2"), "has no method 'decode'; it has"),
        (("--calls", "step=0"), "'0' is not a whole number"),
        (("--calls", "step=2,step=3"), "names 'step' twice"),
        (("--calls", "4,step=3", "--wall", "1s"), "and not both"),
        (("--calls", "4"), "how many calls --wall covers"),
    ],
)
def test_wrong_workloads_are_refused(refusal, three, flags, cause):
    assert cause in refusal(three, "--no-run", *flags)


def test_a_saved_profile_serves_every_method(modelwhy, three, saved):
    fields = json.loads(saved.read_text())
    each = [fields, *fields["other_methods"]]
    timed = {one["model"]["method"]: one["call_ms"]["median"] for one in each}
    assert next(iter(timed)) == "forward"
    assert set(timed) == {"forward", "encode", "step"}
    for files in ([three, saved], [saved]):
        methods = modelwhy.json(*files)["methods"]
        assert {one["name"]: one["measurement"]["call_ms"]["median"] for one in methods} == timed
    alone = modelwhy.json(saved, "--method", "step")
    assert alone["measurement"]["call_ms"]["median"] == timed["step"]


def test_a_method_that_does_not_run_costs_the_others_nothing(modelwhy, refusal):
    model = written_by(write_one_that_fails)
    methods = {one["name"]: one for one in modelwhy.json(model)["methods"]}
    assert (methods["forward"]["basis"], methods["picky"]["basis"]) == ("measured", "predicted")
    assert methods["picky"]["not_run"]
    assert methods["forward"]["share"] is None
    result = modelwhy("profile", model, "--json")
    assert names(json.loads(result.stdout)) == ["forward"]
    assert "picky was not timed" in result.stderr
    assert str(model.name) in refusal("profile", model, "--method", "picky")


def test_text_has_a_table_and_a_section_for_each_method(modelwhy, three, dump):
    text = modelwhy(three, dump).stdout
    assert re.findall(r"^== (\w+)\(", text, re.MULTILINE) == names(modelwhy.json(three, dump))
    assert re.search(r"^step +10 .* measured", text, re.MULTILINE)
    assert "give --calls " in words(modelwhy("ops", three).stdout)


def test_report_files_hold_every_method(modelwhy, three, tmp_path):
    paths = {kind: tmp_path / f"r.{kind}" for kind in ("md", "folded", "csv", "trace.json")}
    flags = [f"--report={path}" for path in paths.values()]
    result = modelwhy.json(three, "--no-run", "--calls", "encode=2,step=9", *flags)
    assert re.findall(r"^#### (\w+)", paths["md"].read_text(), re.MULTILINE) == names(result)
    assert {row["method"] for row in csv.DictReader(paths["csv"].open())} == set(names(result))
    events = json.loads(paths["trace.json"].read_text())["traceEvents"]
    assert set(names(result)) <= {event["name"] for event in events}
    stacks = [line.rsplit(" ", 1) for line in paths["folded"].read_text().splitlines()]
    for method in result["methods"]:
        ns = sum(float(n) for stack, n in stacks if stack.startswith(method["name"] + ";"))
        assert ns / 1e6 == pytest.approx(method["calls"] * method["call_ms"], rel=1e-4)


def test_python_takes_a_workload(modelwhy, three, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))
    result = api.explain(three, run=False, calls={"step": 500, "encode": 1})
    assert [(method.name, method.calls) for method in result.methods[:2]] == [
        ("step", 500),
        ("encode", 1),
    ]
    assert result.findings[0].method == "step"
    other = api.ops(three).other_methods[0]
    assert isinstance(other.ops[0], api.results.Op)
