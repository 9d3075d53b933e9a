import html
import json
import os
import pickle
import re
import sys
import tempfile
import types
import typing
from pathlib import Path

import modelwhy as api
import numpy as np
import pytest
import torch
from modelwhy import options
from modelwhy._record import Record

TESTS = Path(__file__).resolve().parents[1]
VOCODER = TESTS.parent / "examples/vocoder.pte"
MAC_PROFILE = TESTS / "coreml/saved/mac-profile-0.1.json"


@pytest.fixture(scope="module", autouse=True)
def executable(modelwhy, tmp_path_factory):
    """Also checks that no call leaves a file behind."""
    scratch = tmp_path_factory.mktemp("scratch")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MODELWHY", str(modelwhy.path))
        patch.setattr(tempfile, "tempdir", str(scratch))
        yield
    assert not list(scratch.glob("modelwhy*"))


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(128, 128)

    def forward(self, x, scale):
        return self.linear(x) * scale


@pytest.fixture(scope="module")
def exported():
    """A module, its inputs, and a program that is not delegated and has its weights in a .ptd."""
    from executorch import exir

    module, inputs = Scaled().eval(), (torch.randn(64, 128), torch.randn(128))
    config = exir.ExecutorchBackendConfig(external_constants=lambda _: "weights")
    return module, inputs, exir.to_edge(torch.export.export(module, inputs)).to_executorch(config)


@pytest.fixture(scope="module")
def package():
    import coremltools as ct
    from coremltools.converters.mil import Builder as mb

    @mb.program(input_specs=[mb.TensorSpec((1, 64, 64, 64))])
    def program(x):
        for weight in np.random.default_rng(0).normal(0, 0.05, (2, 64, 64, 3, 3)):
            x = mb.conv(x=x, weight=weight.astype(np.float32))
        return x

    return ct.convert(program, compute_precision=ct.precision.FLOAT32, skip_model_load=True)


def assert_typed(value, hint, place):
    """Holds the executable's JSON to the annotations."""
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        if value is not None:
            assert_typed(value, typing.get_args(hint)[0], place)
    elif typing.get_origin(hint) is typing.Literal:
        assert value in typing.get_args(hint), place
    elif typing.get_origin(hint) is list:
        for item in value:
            assert_typed(item, typing.get_args(hint)[0], place)
    elif issubclass(hint, Record):
        assert type(value) is hint, place
        for name, field in typing.get_type_hints(hint).items():
            if typing.get_origin(field) is not typing.ClassVar:
                assert_typed(getattr(value, name), field, f"{place}.{name}")
    else:
        assert isinstance(value, int | float if hint is float else hint), place


def checked(result):
    assert_typed(result, type(result), type(result).__name__)
    return result


@pytest.mark.parametrize(
    ("call", "arguments"),
    [
        (lambda: api.explain(VOCODER, run=False), ["explain", VOCODER, "--no-run"]),
        (lambda: api.ops(str(VOCODER), by="type"), ["ops", VOCODER, "--by", "type"]),
        (
            lambda: api.compare(VOCODER, VOCODER, run=False),
            ["compare", VOCODER, VOCODER, "--no-run"],
        ),
        (lambda: api.size(VOCODER, run=False), ["size", VOCODER, "--no-run"]),
        (lambda: api.kernels(VOCODER), ["kernels", VOCODER]),
        (
            lambda: api.explain(MAC_PROFILE, compute_units="cpu"),
            ["explain", MAC_PROFILE, "--compute-units", "cpu"],
        ),
    ],
)
def test_a_result_is_the_commands_json_and_text(modelwhy, call, arguments):
    result = checked(call())
    assert result.json == modelwhy.json(*arguments)
    assert str(result) == modelwhy(*arguments).stdout.rstrip()


def test_a_measured_result_prints_without_a_second_run(modelwhy, tmp_path, monkeypatch):
    counting = tmp_path / "counting"
    counting.write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/calls\nexec {modelwhy.path} "$@"\n')
    counting.chmod(0o700)
    monkeypatch.setenv("MODELWHY", str(counting))
    result = checked(api.explain(VOCODER.read_bytes(), threads=1, wall="3s", calls=2))
    assert (result.wall.wall_ms, result.wall.calls) == (3000, 2)
    assert result.measurement.threads == 1 and result.model.path == "model"
    assert "1. constant-work" in str(result) and "later calls" in str(result)
    assert "in memory" in str(checked(api.size(VOCODER)))
    assert "times as long" in str(checked(api.compare(VOCODER, VOCODER)))
    assert (tmp_path / "calls").read_text().split() == ["explain", "size", "compare"]


def test_one_line_repairs_a_program(exported, tmp_path):
    from executorch.extension.pybindings.portable_lib import _load_for_executorch

    module, inputs, program = exported
    for allow, files in [((), ["out.pte", "weights.ptd"]), ("embed-data", ["out.pte"])]:
        folder = tmp_path / str(len(files))
        folder.mkdir()
        repair = api.fix(program, folder / "out.pte", inputs=inputs, allow=allow, time=False)
        assert checked(repair).changed and str(repair).startswith(f"Wrote {folder}")
        assert sorted(os.listdir(folder)) == files
        loaded = _load_for_executorch(*(str(folder / name) for name in files))
        torch.testing.assert_close(loaded.forward(inputs)[0], module(*inputs))


def test_a_program_is_profiled_with_its_data(exported, tmp_path):
    _, (x, scale), program = exported
    inputs = {"x": x.requires_grad_(), "file": scale.numpy()}
    result = checked(
        api.profile(program, inputs=inputs, threads=[1, 2], report=tmp_path / "ops.csv")
    )
    assert "addmm" in (tmp_path / "ops.csv").read_text()
    assert result.call_ms.median > 0 and "addmm" in str(result)
    assert [variant.threads for variant in result.variants] == [1, 2]
    assert api.explain(program, result).measurement.call_ms == result.call_ms
    assert checked(api.compare(result, result)).text.startswith("A: model.pte")
    assert "aten::addmm.out" in api.kernels(program).operators
    assert api.compare(program, program, run=False).json["models"]["after"]["path"] == "after.pte"


def test_a_coremltools_model_is_explained(package):
    result = checked(api.explain(package))
    assert result.findings[0].id == "fp32-compute"
    assert str(result).startswith("model.mlpackage: Core ML package")
    assert api.compare(package, package).ratio == 1


def test_a_coremltools_model_is_repaired(package, tmp_path):
    repair = checked(api.fix(package, tmp_path / "half.mlpackage", allow="fp16"))
    assert repair.changed and "ExecuTorch" not in str(repair)
    assert "fp32-compute" not in [finding.id for finding in api.explain(repair.output).findings]
    split = checked(api.fix(package, tmp_path / "parts", split=2))
    assert [os.path.isdir(part.path) for part in split.coreml.parts] == [True, True]
    assert split.coreml.parts[1].outputs[0] in str(split)


def test_a_loaded_package_gives_away_no_linked_file(package, tmp_path):
    import coremltools as ct

    package.save(source := str(tmp_path / "in.mlpackage"))
    (tmp_path / "diary").write_text("private")
    Path(source, "notes.txt").symlink_to(tmp_path / "diary")
    repair = api.fix(ct.models.MLModel(source, skip_model_load=True), tmp_path / "out.mlpackage")
    assert sorted(os.listdir(repair.output)) == ["Data", "Manifest.json"]


def test_a_result_is_evidence():
    saved = checked(api.Profile(json.loads(MAC_PROFILE.read_text())))
    assert saved.runs[0].problems[0].timed_out and str(saved).startswith("Profile(schema=1")
    explained = api.explain(saved)
    assert explained.findings[0].id == "ane-compile-risk" and "had not ended" in str(explained)


def test_stacks_are_explained_and_reports_written(tmp_path):
    result = api.explain(b"main;gemm 90\nmain;copy 10\n", report=tmp_path / "flames.svg")
    assert "gemm" in str(result) and "gemm" in (tmp_path / "flames.svg").read_text()


@pytest.mark.parametrize(
    "command", ["explain", "fix", "profile", "compare", "ops", "size", "check"]
)
def test_each_declared_keyword_is_a_flag(modelwhy, command):
    flags = set(re.findall(r"^ +(?:-\w,)?--([\w-]+)", modelwhy(command, "--help").stdout, re.M))
    renamed = {"shape": "shapes", "max-shape": "max_shapes", "no-run": "run", "no-time": "time"}
    keywords = {
        renamed.get(flag, flag).replace("-", "_") for flag in flags - {"help", "json", "output"}
    }
    declared = set(getattr(options, f"{command.title()}Options").__annotations__)
    assert keywords >= declared - {"metric"}  # a function, which no flag can take


def test_a_model_over_its_budget_is_a_false_result(tmp_path):
    budget = tmp_path / "budget.toml"
    assert checked(api.check(VOCODER, budget=budget, init=True))
    budget.write_text('[limits]\nmax_file_size = "1 kB"\n[findings]\nfail_on = "high"\n')
    result = checked(api.check(VOCODER, budget=budget))
    assert not result and "FAILED" in str(result) and "constant-work" in str(result)


def test_a_notebook_shows_the_html_report(modelwhy, tmp_path):
    modelwhy("explain", VOCODER, "--no-run", "--report", tmp_path / "report.html")
    cell = api.explain(VOCODER, run=False)._repr_html_()
    page = re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"></iframe>', cell)[1]
    assert html.unescape(page) == (tmp_path / "report.html").read_text()
    assert api.kernels(VOCODER)._repr_html_() is None


def test_unknown_fields_are_kept():
    result = api.Explanation({"new": {"parts": [{"a": 1}]}, "findings": [{"id": "x", "rank": 2}]})
    result = pickle.loads(pickle.dumps(result))
    assert result.new.parts[0].a == 1 and result.findings[0]["rank"] == 2
    assert result.plan is None and "new" in dir(result)
    with pytest.raises(AttributeError, match="no field 'findngs'"):
        _ = result.findngs


def test_text_from_a_model_cannot_steer_a_terminal():
    assert r"a\x1b[2J" in str(api.explain(b"main;a\x1b[2J 100\nmain;b 100\n"))


def test_errors_say_what_is_wrong(exported, package, tmp_path, monkeypatch):
    module, (x, _), program = exported
    monkeypatch.chdir(tmp_path)
    for error, words, call in [
        (api.InputError, r"^\./-x\.pte: No such file", lambda: api.explain("-x.pte")),
        (api.InputError, "^model: is empty", lambda: api.explain(b"")),
        (api.InputError, "has 1 array, but", lambda: api.profile(program, inputs=x)),
        (api.InputError, "--allow", lambda: api.fix(VOCODER, "out.pte", allow="all")),
        (api.InputError, "has no input 'y'", lambda: api.profile(VOCODER, shapes={"y": (1, 2)})),
        (api.CheckFailed, "fp16", lambda: api.fix(package, "out", allow="fp16", tolerance=0.0)),
        (api.InputError, "--treads", lambda: api.profile(VOCODER, treads=2)),
        (TypeError, r"a Scaled; .* to_executorch\(\)", lambda: api.explain(module)),
        (TypeError, "input 1 is a str", lambda: api.profile(program, inputs=[x, "text"])),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert not os.listdir(tmp_path)
    monkeypatch.setenv("MODELWHY", "/no/modelwhy")
    with pytest.raises(api.Error, match="cannot start /no/modelwhy"):
        api.explain(VOCODER)


def test_a_model_that_cannot_run_gives_a_warning(exported):
    with pytest.warns(UserWarning, match=r"\.ptd"):
        assert api.explain(exported[2].buffer).basis == "predicted"


def test_an_interrupt_lets_the_executable_tidy_up(tmp_path, monkeypatch):
    slow = tmp_path / "slow"
    slow.write_text(
        f"#!{sys.executable}\nimport os, signal, sys, time\n"
        f"signal.signal(signal.SIGTERM, lambda *_: sys.exit(os.mkdir('{tmp_path}/tidied')))\n"
        "os.kill(os.getppid(), signal.SIGINT)\ntime.sleep(60)\n"
    )
    slow.chmod(0o700)
    monkeypatch.setenv("MODELWHY", str(slow))
    with pytest.raises(KeyboardInterrupt):
        api.explain(VOCODER)
    assert (tmp_path / "tidied").exists()
