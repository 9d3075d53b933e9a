"""`profile` on a Core ML model, against the stand-in for coremltools in mac/."""

import dataclasses
import enum
import importlib
import importlib.util
import inspect
import json
import os
import shutil
import sys
from pathlib import Path

import coremltools as ct
import functions
import numpy as np
import pytest
from converting import convs, mb, model, tensor, types
from mac_stand_in import MAC, Mac
from preloading import without_sandbox

import formats

SAVED = Path(__file__).with_name("saved") / "mac-profile-0.1.json"
ANE_HANGS = {"load ALL": "hang", "load CPU_AND_NE": "hang"}


def write(folder):
    def pooled(x):
        return mb.max_pool(x=convs(x), kernel_sizes=[8, 8], strides=[8, 8], pad_type="valid")

    def mixed(x, ids):
        return [mb.relu(x=x), mb.add(x=ids, y=1)]

    image = tensor(1, 64, 64, 64)
    model(convs, image).save(folder / "plain.mlpackage")
    model(pooled, image).save(folder / "pooled.mlpackage")
    model(mixed, tensor(2, 3), tensor(4, dtype=types.int32)).save(folder / "mixed.mlpackage")
    picture = [ct.ImageType("x0", shape=(1, 3, 16, 24))]
    model(convs, tensor(1, 3, 16, 24, dtype=types.fp32), inputs=picture).save(
        folder / "image.mlpackage"
    )


@pytest.fixture(scope="module")
def models(built):
    return built(write)


@pytest.fixture
def mac(modelwhy, tmp_path):
    return Mac(modelwhy, tmp_path)


@pytest.fixture(scope="module")
def healthy(modelwhy, models, tmp_path_factory):
    mac = Mac(modelwhy, tmp_path_factory.mktemp("healthy"))
    return mac, mac.profile(models / "plain.mlpackage", "--report", mac.folder / "ops.csv")


@pytest.fixture(scope="module")
def hung(modelwhy, models, tmp_path_factory):
    mac = Mac(modelwhy, tmp_path_factory.mktemp("hung"))
    return mac, mac.profile(models / "pooled.mlpackage", "--timeout", 3, faults=ANE_HANGS)


def assert_alike(fake, real, path):
    if inspect.isroutine(fake):
        fakes, reals = (
            [(p.name, p.kind, str(p.default)) for p in inspect.signature(f).parameters.values()]
            for f in (fake, real)
        )
        assert fakes == reals, path
    elif dataclasses.is_dataclass(fake):
        assert set(fake.__dataclass_fields__) <= set(real.__dataclass_fields__), path
    elif isinstance(fake, enum.EnumMeta):
        assert [(m.name, m.value) for m in fake] == [(m.name, m.value) for m in real], path
    elif inspect.isclass(fake) or getattr(fake, "__name__", "").startswith("stand_in"):
        for name in vars(fake):
            part = getattr(fake, name)
            is_import = inspect.ismodule(part) and not part.__name__.startswith("stand_in")
            if name in ("__init__", "__version__") or not (name.startswith("_") or is_import):
                yield from assert_alike(part, getattr(real, name), f"{path}.{name}")
    else:
        assert type(fake) is type(real), path
    yield path


def test_the_stand_in_has_the_names_and_signatures_of_coremltools(monkeypatch):
    spec = importlib.util.spec_from_file_location("stand_in", MAC / "coremltools/__init__.py")
    stand_in = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "stand_in", stand_in)
    spec.loader.exec_module(stand_in)
    importlib.import_module("stand_in.models.compute_plan")
    assert set(assert_alike(stand_in, ct, "ct")) >= {
        "ct.ComputeUnit",
        "ct.models.utils.compile_model",
        "ct.models.CompiledMLModel.__init__",
        "ct.models.CompiledMLModel.predict",
        "ct.models.compute_plan.MLComputePlan.load_from_path",
        "ct.models.compute_plan.MLModelStructureProgramOperation",
        "ct.models.compute_device.MLNeuralEngineComputeDevice",
    }
    assert ct.models.utils._macos_version.cache_info()


@pytest.mark.skipif(sys.platform == "darwin", reason="this is a Mac")
@pytest.mark.parametrize("python", [sys.executable, "/no/python"])
def test_elsewhere_it_needs_a_mac(refusal, models, python):
    env = os.environ | {"MODELWHY_PYTHON": python}
    line = refusal("profile", models / "plain.mlpackage", env=env)
    assert "plain.mlpackage" in line and "needs a Mac" in line and "modelwhy explain" in line


def test_the_flags_of_one_runtime_are_refused_for_the_other(refusal, models):
    assert "are for a .pte" in refusal("profile", models / "plain.mlpackage", "--threads", 2)
    vocoder = Path(__file__).parents[2] / "examples/vocoder.pte"
    assert "is for Core ML" in refusal("profile", vocoder, "--compute-units", "cpu")


def test_a_mac_without_coremltools_is_told_so(mac, models):
    shutil.copy(MAC / "sitecustomize.py", mac.stage)
    (mac.stage / "coremltools.py").write_text("raise ModuleNotFoundError('no coremltools')")
    mac.env["PYTHONPATH"] = str(mac.stage)
    assert "needs coremltools" in mac.run(models / "plain.mlpackage", status=2).stderr


@pytest.mark.skipif(sys.platform == "darwin", reason="the wheel for a Mac has the library")
def test_a_coremltools_without_its_native_library_is_not_a_fault_of_the_model(mac, models):
    shutil.copy(MAC / "sitecustomize.py", mac.stage)
    mac.env["PYTHONPATH"] = str(mac.stage)  # the real package, which on Linux has none
    (line,) = mac.run(models / "plain.mlpackage", status=2).stderr.splitlines()
    assert "native library libcoremlpython" in line and sys.executable in line
    assert line.endswith("--only-binary coremltools coremltools")


def test_each_setting_is_measured(healthy):
    mac, profile = healthy
    assert (mac.folder / "ops.csv").read_text().count("planned") == 4
    assert profile["machine"] == "Stand-in chip, macOS 15.3"
    devices = {"all": "ane", "cpu-ane": "ane", "cpu-gpu": "gpu", "cpu": "cpu"}
    assert [run["compute_units"] for run in profile["runs"]] == list(devices)
    for run in profile["runs"]:
        assert run["problems"] == [] and run["calls"] >= 5 and run["call_ms"]["low"] >= 20
        assert all(run[f"{step}_ms"] > 0 for step in ["compile", "load", "cached_load"])
        placed = [("conv", devices[run["compute_units"]]), ("relu", "cpu")] * 2
        assert [(op["type"], op["device"]) for op in run["ops"]] == placed
    for field in ["load_ms", "first_call_ms", "call_ms", "calls"]:
        assert profile[field] == profile["runs"][0][field]
    rows = [(op["device"], op["share"], op["basis"]) for op in profile["ops"]]
    assert rows == [("ane", 0.125, "planned"), ("cpu", 0.125, "planned")] * 2


def test_a_first_load_has_a_new_path_and_a_cached_one_a_new_process(healthy):
    mac, _ = healthy
    loads = mac.events("load")
    assert [load["path"] for load in loads[::2]] == [load["path"] for load in loads[1::2]]
    assert len({load["path"] for load in loads}) == 4
    assert len({load["pid"] for load in loads}) == 8


def test_the_cache_serves_the_second_load_and_is_not_left_behind(healthy):
    mac, _ = healthy
    assert [load["cached"] for load in mac.events("load")] == [False, True] * 4
    assert list(mac.private.parent.iterdir()) == [mac.private]


def test_a_model_is_confined_or_the_profile_says_so(healthy, mac, models):
    assert {load["readable"] for load in healthy[0].events("load")} == {False}
    assert healthy[1]["model"]["unconfined"] is None
    mac.env |= without_sandbox()
    faults = {"predict CPU_ONLY": "fail"}
    profile = mac.profile(models / "plain.mlpackage", "--compute-units", "cpu", faults=faults)
    assert "Landlock" in profile["model"]["unconfined"] and mac.events("load")[0]["readable"]
    assert list(mac.private.parent.iterdir()) == [mac.private]


def test_a_saved_profile_is_a_record(modelwhy, refusal, left_out, healthy, models):
    mac, profile = healthy
    for files in [[mac.saved], [mac.saved, models / "plain.mlpackage"]]:
        for run in profile["runs"][::2]:
            listing = modelwhy.json("ops", *files, "--compute-units", run["compute_units"])
            assert [op["device"] for op in listing["ops"]] == [op["device"] for op in run["ops"]]
            assert listing["model"]["device_times"]["call_ms"] == run["call_ms"]
        assert "Measured on Stand-in chip" in modelwhy(*files).stdout
    comparison = modelwhy.json("compare", mac.saved, mac.saved)
    assert (comparison["ratio"], comparison["basis"]) == (1, "measured")
    assert "is not a record of" in left_out(mac.saved, models / "mixed.mlpackage")
    assert "of the function 'main'" in refusal(mac.saved, "--method", "other")


def test_a_load_that_hangs_is_a_result(hung):
    mac, profile = hung
    hang = [{"step": "first-load", "timed_out": True, "message": None}]
    assert [run["problems"] for run in profile["runs"]] == [hang, hang, [], []]
    assert profile["load_ms"] is None and profile["basis"] == "predicted"
    for event in mac.events():
        with pytest.raises(ProcessLookupError):
            os.kill(event["pid"], 0)


def test_a_hang_leads_the_diagnosis(modelwhy, left_out, hung, healthy, models):
    saved = hung[0].saved
    for files, suspects in [([saved], []), ([models / "pooled.mlpackage", saved], ["max_pool"])]:
        result = modelwhy.json("explain", *files)
        assert result["summary"] == (
            "With compute units all or cpu-ane, the first load had not ended after 3 s. "
            "It loads quickly and runs with cpu-gpu or cpu."
        )
        first = result["findings"][0]
        assert (first["id"], first["severity"]) == ("ane-compile-risk", "high")
        assert first["certainty"] == "certain" and "CPU_AND_GPU" in first["code"]
        assert [op["type"] for op in first["ops"]] == suspects
        assert "had not ended after 3 s" in modelwhy("ops", *files).stdout
    lost = modelwhy.json("compare", saved, healthy[0].saved)["findings"]["lost"]
    assert "ane-compile-risk" in [finding["id"] for finding in lost]
    assert "is not a record of" in left_out(saved, models / "mixed.mlpackage")


@pytest.mark.parametrize(
    ("fault", "step", "words"),
    [
        ({"compile": "fail"}, "compile", "RuntimeError: Error in building plan."),
        ({"load ALL": "fail"}, "first-load", "RuntimeError: Error in building plan."),
        ({"load ALL": "crash"}, "first-load", "E5RT encountered"),
        ({"predict ALL": "fail"}, "predict", "RuntimeError"),
    ],
)
def test_a_failure_is_a_result(modelwhy, mac, models, fault, step, words):
    (run,) = mac.profile(models / "plain.mlpackage", "--compute-units", "all", faults=fault)["runs"]
    (problem,) = run["problems"]
    assert (problem["step"], problem["timed_out"]) == (step, False) and words in problem["message"]
    assert bool(run["ops"]) == (step == "predict")
    assert "failed" in modelwhy.json("explain", mac.saved)["summary"]
    text = mac.run(models / "plain.mlpackage", "--compute-units", "all", faults=fault).stdout
    assert words in " ".join(text.split()) and "\x1b" not in text


def test_times_outlive_a_plan_that_fails_or_does_not_fit(modelwhy, refusal, mac, models):
    for script in [{"faults": {"plan CPU_ONLY": "crash"}}, {"plan_of": models / "mixed.mlpackage"}]:
        profile = mac.profile(models / "plain.mlpackage", "--compute-units", "cpu", **script)
        assert profile["calls"] > 0 and profile["basis"] == "predicted"
        assert modelwhy.json("explain", mac.saved)["summary"].startswith("Nothing")
    assert "it has cpu" in refusal(mac.saved, "--compute-units", "all")


def edited(profile, path, load_ms):
    runs = [run | {"load_ms": ms} for run, ms in zip(profile["runs"], load_ms, strict=True)]
    path.write_text(json.dumps(profile | {"runs": runs}))
    return path


def test_a_slow_load_is_blamed_on_the_neural_engine_only_if_others_are_quick(
    modelwhy, healthy, tmp_path
):
    for others_ms, blamed in [(300, True), (80000, False)]:
        path = edited(healthy[1], tmp_path / "slow.json", [80000] * 2 + [others_ms] * 2)
        result = modelwhy.json("explain", path)
        assert "the first load took 80.0 s" in result["summary"]
        assert ("ane-compile-risk" in [finding["id"] for finding in result["findings"]]) == blamed


def fed(mac, path, *flags):
    mac.run(path, "--compute-units", "cpu", *flags, faults={"predict CPU_ONLY": "fail"})
    return mac.events("predict")[-1]


def test_inputs_are_made_up_or_given(mac, models):
    assert fed(mac, models / "image.mlpackage")["features"] == {"x0": ["RGB", [24, 16]]}
    mixed, file = models / "mixed.mlpackage", mac.folder / "inputs.npz"
    made_up = fed(mac, mixed)["features"]
    assert made_up["x0"][:2] == ["float32", [2, 3]] and made_up["x1"] == ["int32", [4], 1]
    x, ids = np.full((2, 3), 7.0), np.arange(4)
    ways = [
        ([x, ids], {}),
        ([], {"x1": ids, "x0": x}),
        ([x], {"x1": ids}),
        ([], {"ids": ids, "x": x}),
    ]
    for arrays, named in ways:
        np.savez(file, *arrays, **named)
        given = fed(mac, mixed, "--inputs", file)["features"]
        assert given == {"x0": ["float32", [2, 3], 7], "x1": ["int32", [4], 3]}
    np.savez(file, x)
    assert "takes 2 inputs" in mac.run(mixed, "--inputs", file, status=2).stderr


def test_a_compiled_model_is_loaded_from_a_copy_with_its_state(mac, data):
    path = data / "samples/tiny-compiled/stateful-fp16.mlmodelc"
    assert fed(mac, path)["state"] == "a state"
    assert not mac.events("compile") and mac.events("load")[0]["path"] != str(path)


def test_a_function_is_named_only_if_there_are_several(modelwhy, mac, data, healthy):
    path = data / "samples/multifunction/multifunction.mlpackage"
    name = modelwhy.json("ops", path)["model"]["methods"][-1]
    fed(mac, path, "--method", name)
    assert mac.events("load")[0]["function"] == name
    assert healthy[0].events("load")[0]["function"] is None


@pytest.mark.parametrize("name", ["old_network", "pipeline"])
def test_networks_and_pipelines_are_planned(mac, built, name):
    (path,) = built(formats.write, name).glob("model.*")
    faults = {"predict CPU_AND_GPU": "fail"}
    profile = mac.profile(path, "--compute-units", "cpu-gpu", faults=faults)
    rows = {(op["device"], op["basis"]) for op in profile["ops"] if op["type"] != "relu"}
    assert rows == {("gpu", "planned")}
    assert len(mac.events("predict")[0]["features"]) == 1


def test_every_function_is_measured_and_saved(modelwhy, mac, built):
    path = built(functions.write) / "model.mlpackage"
    flags = "--compute-units", "cpu-ane", "--calls", "short=1,long=20"
    profile = mac.profile(path, *flags, "--report", mac.folder / "report.md")
    assert [load["function"] for load in mac.events("load")] == ["short"] * 2 + ["long"] * 2
    (other,) = profile["other_methods"]
    assert [part["model"]["method"] for part in (profile, other)] == ["short", "long"]
    costs = [(cost["name"], cost["call_ms"], cost["basis"]) for cost in profile["methods"]]
    assert costs == [
        (part["model"]["method"], part["call_ms"]["median"], "measured")
        for part in (other, profile)
    ]
    assert "long" in (mac.folder / "report.md").read_text()
    for files in [[mac.saved], [path, mac.saved]]:
        listing = modelwhy.json("ops", *files, "--calls", "long=2")
        for saved, read in [(profile, listing), (other, *listing["other_methods"])]:
            assert read["model"]["method"] == saved["model"]["method"]
            assert read["model"]["device_times"]["call_ms"] == saved["call_ms"]
            assert [op["device"] for op in read["ops"]] == [op["device"] for op in saved["ops"]]

    alone = mac.profile(path, "--compute-units", "cpu", "--method", "long")
    listing = modelwhy.json("ops", path, mac.saved)
    assert listing["basis"] == "predicted" and listing["model"]["device_times"] is None
    assert listing["other_methods"][0]["model"]["device_times"]["call_ms"] == alone["call_ms"]
    assert "of the function 'long'" in modelwhy("ops", path, mac.saved, "--method", "short").stderr


def test_a_function_that_fails_comes_first(mac, built):
    path = built(functions.write) / "model.mlpackage"
    flags = "--compute-units", "all", "--calls", "short=9,long=1"
    text = " ".join(mac.run(path, *flags, faults={"load ALL long": "fail"}).stdout.split())
    assert "In long: With compute units all, the first load failed" in text
    assert text.index("== long") < text.index("== short") and "A call takes" in text


def test_a_profile_of_the_first_release_opens(modelwhy, tmp_path):
    windows = tmp_path / "profile.txt"
    windows.write_bytes(b"\xef\xbb\xbf" + SAVED.read_bytes().replace(b"\n", b"\r\n"))
    for path in [SAVED, windows]:
        assert modelwhy.json("explain", path)["findings"][0]["id"] == "ane-compile-risk"
        listing = modelwhy.json("ops", path, "--compute-units", "cpu-gpu")
        assert [op["device"] for op in listing["ops"]] == ["gpu", "cpu", "gpu", "cpu", "gpu"]
        assert listing["model"]["device_times"]["cached_load_ms"] > 0


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "parse error"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "newer modelwhy"),
        (lambda text: text.replace('"device": "gpu"', '"device": "tpu"'), "runs[2]: the device"),
        (lambda text: text.replace('"share": 0.125', '"share": -1'), "cannot be a cost"),
    ],
)
def test_a_damaged_profile_is_refused(refusal, tmp_path, damage, words):
    path = tmp_path / "damaged.json"
    path.write_text(damage(SAVED.read_text()))
    line = refusal(path)
    assert "damaged.json" in line and words in line
