"""What is said of a run, not of the file: wall times, builds, threads, and comparisons.

Recordings are given known times, so that no result depends on this machine's speed.
"""

import json
import sys

import pytest
import recording
import torch


def findings(result, *severities):
    severities = severities or ("high", "medium")
    return {found["id"]: found for found in result["findings"] if found["severity"] in severities}


def sort_of(event):
    if not event.name:
        return "product" if "Fully" in event.delegate_debug_id_str else "node"
    return event.name.removeprefix("native_call_").removesuffix(".out")


@pytest.fixture
def timed(stack_dump, tmp_path):
    """A recording of a sound run on a phone, but for the times given. A call takes 7.42 ms."""

    def make(name="dump", gap_ms=0.0, **changes):
        usual = {"product": 1, "node": 0.02, "cumsum": 0.08, "native_layer_norm": 0.04}
        usual["Method::init"] = changes.pop("load", 20)

        def duration(event, call):
            change = changes.get(sort_of(event), 1)
            return usual[sort_of(event)] * (change(event, call) if callable(change) else change)

        return recording.retimed(stack_dump, tmp_path / name, duration, gap_ms)

    return make


def test_a_sound_run_has_no_finding(modelwhy, stack, timed):
    for files in ([stack, timed()], [timed()]):
        result = modelwhy.json(*files)
        assert not findings(result, "high", "medium", "note")
        assert result["measurement"]["call_ms"]["median"] == pytest.approx(7.42)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"cumsum": 200, "native_layer_norm": 200}, "without optimization"),
        ({"cumsum": 200, "native_layer_norm": 200, "product": 20}, "without optimization"),
        ({"product": 40}, "scalar kernels"),
        ({"native_layer_norm": 150}, "optimized version"),
    ],
)
def test_a_slow_build_is_not_blamed_on_the_model(modelwhy, stack, timed, changes, words):
    found = findings(modelwhy.json(stack, timed(**changes)))
    assert list(found) == ["slow-runtime"]
    assert words in found["slow-runtime"]["message"]
    assert found["slow-runtime"]["certainty"] == "suspected"


def test_a_slow_phone_is_not_a_slow_build(modelwhy, stack, timed):
    dump = timed(product=3, node=3, cumsum=5, native_layer_norm=5)
    assert not findings(modelwhy.json(stack, dump))


def test_uneven_delegates_suggest_too_many_threads(modelwhy, stack, timed):
    def stalls(event, call):
        return 1 if (event.instruction_id + call) % 3 == 0 else 9

    assert list(findings(modelwhy.json(stack, timed(product=stalls)))) == ["too-many-threads"]
    # A device that throttles slows the kernels too.
    every_op = dict.fromkeys(["product", "node", "cumsum", "native_layer_norm"], stalls)
    assert "too-many-threads" not in findings(modelwhy.json(stack, timed(**every_op)))


def test_a_fixed_wait_in_small_nodes_suggests_too_many_threads(modelwhy, corpus, tmp_path):
    """As recorded with 16 threads on two cores: each node takes 60 microseconds more."""
    model = corpus("resnet18")
    calls = [("forward", [torch.randn(1, 3, 224, 224)])] * 2
    recorded = recording.record(model, tmp_path / "recorded", calls)

    def found(wait_ms):
        def duration(event, call):
            return wait_ms + (2 if "Conv" in (event.delegate_debug_id_str or "") else 0.008)

        dump = recording.retimed(recorded, tmp_path / "dump", duration)
        return findings(modelwhy.json(model, dump), "low", "medium", "high")

    assert "too-many-threads" in found(0.06)
    assert "too-many-threads" not in found(0)


def test_sampled_stacks_show_the_build(modelwhy, stack, tmp_path):
    def found(kernel):
        (tmp_path / "stacks").write_text(f"main;xnn_run_operator;{kernel} 900\nmain;memcpy 100\n")
        alone = findings(modelwhy.json(tmp_path / "stacks"))
        assert (
            alone.keys() <= findings(modelwhy.json(stack, tmp_path / "stacks", "--no-run")).keys()
        )
        return alone

    assert "90%" in found("xnn_f32_gemm_minmax_ukernel_4x4__scalar")["slow-runtime"]["message"]
    assert "slow-runtime" not in found("xnn_f32_gemm_minmax_ukernel_6x8__aarch64_neonfma_lane_ld64")


def test_a_sweep_times_each_setting(modelwhy, stack, tmp_path):
    flags = ["--threads", "2,1", "--load", "read,map", "--weight-cache", "on"]
    profile = modelwhy.json("profile", stack, *flags)
    settings = [(row["threads"], row["load"], row["weight_cache"]) for row in profile["variants"]]
    assert sorted(settings) == [(n, load, True) for n in (1, 2) for load in ("map", "read")]
    assert (profile["threads"], profile["variants"][0]["ratio"]) == (2, 1)
    assert profile["roofline"]["flops"] == 2 * 64 * (3 * 2 * 256 * 512 + 256 * 10)
    product = next(row for row in profile["ops"] if row["type"] == "FullyConnected")
    assert product["least_ms"] >= 0.999 * 1000 * product["flops"] / profile["limits"]["flops_per_s"]

    def with_one_thread_at(ratio):
        for variant in profile["variants"]:
            variant["ratio"] = ratio if variant["threads"] == 1 else 1
        (tmp_path / "saved").write_text(json.dumps(profile))
        return findings(modelwhy.json(stack, tmp_path / "saved"))

    assert with_one_thread_at(0.25)["too-many-threads"]["severity"] == "high"
    assert "too-many-threads" not in with_one_thread_at(1.8)


def test_more_threads_than_cores_are_tried_against_the_cores(modelwhy, stack):
    profile = modelwhy.json(stack, "--threads", 63)["measurement"]
    if profile["cores"] < 63:
        assert [variant["threads"] for variant in profile["variants"]] == [63, profile["cores"]]


def test_a_slow_load(modelwhy, stack, timed):
    found = findings(modelwhy.json(stack, timed(load=4000)))
    assert list(found) == ["slow-load"]
    assert "repacks 3.2 MB" in found["slow-load"]["message"]


def test_wall_time_is_split(modelwhy, stack, timed):
    result = modelwhy.json(stack, timed(), "--wall", "0.2s")
    wall = result["wall"]
    assert (wall["calls"], wall["calls_basis"], wall["load_ms"]) == (6, "recorded", 20)
    assert wall["calls_ms"] == pytest.approx(6 * 7.42)
    assert wall["outside_ms"] == pytest.approx(200 - 20 - 6 * 7.42)
    assert list(findings(result)) == ["time-outside-model"]
    assert wall["sentence"] in " ".join(modelwhy(stack, timed(), "--wall", "200ms").stdout.split())

    assert not findings(modelwhy.json(stack, timed(), "--wall", "66ms"))
    given = modelwhy.json(stack, timed(), "--wall", "0.2s", "--calls", 24)
    assert given["wall"]["outside_ms"] == pytest.approx(200 - 20 - 24 * 7.42)
    assert not findings(given)
    one_call = modelwhy.json(timed(), "--wall", "7.5ms")["wall"]
    assert (one_call["calls"], one_call["load_ms"]) == (1, 0)
    assert "less than" in modelwhy.json(timed(), "--wall", "1s", "--calls", 500)["wall"]["sentence"]


def test_wall_time_without_a_count_gives_the_calls(modelwhy, stack):
    result = modelwhy.json(stack, "--wall", "3.5s")
    wall, call_ms = result["wall"], result["measurement"]["call_ms"]["median"]
    assert wall["calls_basis"] == "inferred" and abs(wall["outside_ms"]) <= call_ms / 2
    assert f"about {wall['calls']} calls" in wall["sentence"]
    assert "time-outside-model" not in findings(result)


def test_wrong_wall_times(refusal, stack):
    assert "unit" in refusal(stack, "--wall", "3.5")
    assert "--wall" in refusal(stack, "--calls", "3")


def test_gaps_between_calls_are_noted(modelwhy, timed):
    assert list(findings(modelwhy.json(timed(gap_ms=30)), "note")) == ["time-outside-model"]


def test_a_recording_alone_names_the_costly_kernels(modelwhy, timed):
    found = findings(modelwhy.json(timed(cumsum=40)))
    assert [row["type"] for row in found["undelegated-op"]["ops"][:3]] == ["cumsum"] * 3


def test_recordings_are_compared_op_by_op(modelwhy, timed):
    def jitter(event, call):
        return 1 + 0.02 * (call % 3)

    def one_slower(event, call):
        is_head = event.instruction_id == 11
        return jitter(event, call) * (2.5 if is_head else 1)

    before = timed("before", product=jitter)
    result = modelwhy.json("compare", before, timed("after", product=one_slower))
    assert result["significant"] and result["interval"]["low"] < 1.2 < result["interval"]["high"]
    assert (result["ops"][0]["name"], result["rows"][0]["name"]) == ("#15", "FullyConnected")
    again = timed("again", product=lambda event, call: jitter(event, call + 1))
    assert modelwhy.json("compare", before, again)["significant"] is False
    assert "differ only by noise" in modelwhy("compare", before, again).stdout


def test_a_repair_is_compared_through_its_renumbering(modelwhy, vocoder, tmp_path):
    modelwhy("fix", vocoder, "-o", tmp_path / "fast.pte", "--no-time")
    result = modelwhy.json("compare", vocoder, tmp_path / "fast.pte")
    assert result["basis"] == "measured"
    assert result["interval"]["low"] <= result["ratio"] <= result["interval"]["high"]
    pairs = [(row["before"], row["after"]) for row in result["ops"]]
    assert any(a["types"] == ["convolution"] and b["types"] == ["Conv2d"] for a, b in pairs)
    for side, rows in zip(("before", "after"), zip(*pairs, strict=True), strict=True):
        assert sum(row["time_ms"] for row in rows) == pytest.approx(result["call_ms"][side])
    assert modelwhy.json("compare", vocoder, vocoder, "--no-run")["basis"] == "predicted"


def test_the_users_own_package_runs_a_model(modelwhy, refusal, stack):
    flags = ["profile", stack, "--runner", "python", "--threads", 1]
    result = modelwhy(*flags, "--json", env={"MODELWHY_PYTHON": sys.executable})
    profile = json.loads(result.stdout)
    assert (profile["runner"], profile["threads"]) == ("executorch 1.6.0 for Python", 1)
    assert all(row["time_ms"] for row in profile["ops"] if row["type"] == "FullyConnected")
    assert "MODELWHY_PYTHON" in refusal(*flags, env={"MODELWHY_PYTHON": sys._base_executable})
