"""Files with weights elsewhere, several methods, custom ops or other delegates."""

import json
import subprocess
import sys
from functools import partial

import pytest
import stock
import torch
from exporting import Recipe, exported, write_program, written_by
from torch import nn


def layers(m, x):
    return m.norm(m.f(x) ** 3) * m.w.exp()


LAYERS = {"f": partial(nn.Linear, 16, 16), "norm": partial(nn.LayerNorm, 16), "w": (16,)}


def layers_with_outside_weights(m, x):
    return layers(m, x)


@pytest.fixture(scope="module")
def with_data():
    path = exported(Recipe(layers_with_outside_weights, ((8, 16),), LAYERS, external=True))
    return path, path.with_suffix(".ptd")


def test_outside_weights_can_still_be_swapped(modelwhy, with_data, tmp_path):
    old, data = with_data
    new, swapped = tmp_path / "fixed.pte", tmp_path / "swapped.ptd"
    modelwhy("fix", old, "--data", data, "-o", new, "--no-time", "--force")
    assert "pow" not in stock.contents(new).kernels
    stock.write_scaled_data(data, swapped, 0.5)

    calls = [[torch.randn(8, 16)]]
    assert (
        stock.largest_error(stock.load(old, data=data), stock.load(old, data=swapped), calls) > 0.1
    )
    for weights in data, swapped:
        methods = (stock.load(path, data=weights) for path in (old, new))
        assert stock.largest_error(*methods, calls) < 1e-5


def test_embedded_weights_need_no_data_file(modelwhy, with_data, tmp_path):
    old, data = with_data
    new = tmp_path / "fixed.pte"
    calls = [[torch.randn(8, 16)]]
    command = "fix", old, "--data", data, "-o", new, "--no-time", "--allow", "embed-data"
    modelwhy(*command)  # so small a model gains nothing from the passes
    assert stock.largest_error(stock.load(old, data=data), stock.load(new), calls) < 1e-5
    modelwhy(*command, "--force")
    assert stock.contents(new).count("Exp") == 0
    assert stock.largest_error(stock.load(old, data=data), stock.load(new), calls) < 1e-5


@pytest.mark.parametrize("command", [("profile",), ("fix", "-o", "fixed.pte")])
def test_missing_data_file_is_named(refusal, with_data, tmp_path, command):
    line = refusal(*command, with_data[0], cwd=tmp_path)
    assert str(with_data[0]) in line and "--data" in line
    assert not list(tmp_path.iterdir())


def test_missing_data_file_still_gives_a_report(modelwhy, with_data):
    report = modelwhy.json("explain", with_data[0])
    assert report["basis"] == "predicted" and "--data" in report["not_run"]
    assert report["findings"]


def write_two_methods(path):
    recipes = {
        "encode": Recipe(layers, ((8, 16),), LAYERS),
        "step": Recipe(layers, ((1, 16),), LAYERS),
    }
    write_program({name: recipe.program() for name, recipe in recipes.items()}, path)


def test_every_method_is_repaired(modelwhy, tmp_path):
    old, new = written_by(write_two_methods), tmp_path / "fixed.pte"
    modelwhy("fix", old, "-o", new, "--no-time", "--force")
    for method, rows in ("encode", 8), ("step", 1):
        assert stock.contents(old, method).kernels and not stock.contents(new, method).kernels
        methods = (stock.load(path, method) for path in (old, new))
        assert stock.largest_error(*methods, [[torch.randn(rows, 16)]]) < 1e-5
        signature = modelwhy.json("ops", new, "--method", method)["model"]["signature"]
        assert f"f32[{rows},16]" in signature
    assert "encode, step" in modelwhy("ops", new, "--method", "decode", status=2).stderr


def write_llm(path):
    sizes = {"dim": 128, "n_heads": 4, "n_kv_heads": 2, "n_layers": 2, "vocab_size": 256}
    params, weights = path.with_name("params.json"), path.with_name("weights.pth")
    params.write_text(json.dumps(sizes | {"multiple_of": 32}))

    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs

    torch.manual_seed(0)
    torch.save(construct_transformer(ModelArgs(**sizes, multiple_of=32)).state_dict(), weights)
    settings = [
        f"base.params={params}",
        f"base.checkpoint={weights}",
        "model.use_kv_cache=True",
        "model.use_sdpa_with_kv_cache=True",
        "model.quantize_kv_cache=True",  # for which the bundled runner has no stand-in
        "backend.xnnpack.enabled=True",
        "quantization.qmode=8da4w",
        "quantization.group_size=32",
        f"export.output_name={path}",
    ]
    command = [sys.executable, "-m", "executorch.extension.llm.export.export_llm", *settings]
    subprocess.run(command, check=True, cwd=path.parent)


def test_custom_ops_of_an_llm_are_kept(modelwhy, tmp_path):
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401

    old, new = written_by(write_llm), tmp_path / "fixed.pte"
    for python, is_whole in ("no-such-python", False), (sys.executable, True):
        report = modelwhy.json("fix", old, "-o", new, "--no-time", env={"MODELWHY_PYTHON": python})
        assert report["changed"] and report["checked_whole"] == is_whole
        assert any("update_cache" in note for note in report["notes"])

    before, after = stock.contents(old), stock.contents(new)
    for custom in "custom_quantized_sdpa", "update_cache":
        assert after.kernels[custom] == before.kernels[custom] > 0
    assert after.delegate_calls < before.delegate_calls / 2
    prompt_then_steps = [(0, 5), (5, 1), (6, 1), (7, 30)]
    torch.manual_seed(0)
    calls = [[torch.randint(256, (1, n)), torch.tensor([at])] for at, n in prompt_then_steps]
    assert stock.largest_error(stock.load(old), stock.load(new), calls) < 3e-2


def test_an_llm_is_timed_on_the_users_package(modelwhy):
    model = written_by(write_llm)
    flags = ["--shape", "0=1x4", "--json"]
    report = json.loads(modelwhy(model, *flags, env={"MODELWHY_PYTHON": sys.executable}).stdout)
    assert report["basis"] == "measured" and "Python" in report["measurement"]["runner"]
    assert "llama::" in modelwhy.json(model, "--runner", "bundled")["not_run"]


def write_with_other_delegate(path):
    from executorch import exir
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.exir.dialects._ops import ops

    def forward(m, x):
        return m.f((x**3).sum(0, keepdim=True).tanh()) ** 3

    program = Recipe(forward, ((4096, 16),), LAYERS).program()
    only_tanh = VulkanPartitioner(operator_allowlist=[ops.edge.aten.tanh.default])
    lowered = exir.to_edge_transform_and_lower(program, partitioner=[only_tanh])
    path.write_bytes(lowered.to_executorch().buffer)


@pytest.fixture(scope="module")
def with_other_delegate():
    return written_by(write_with_other_delegate)


def test_other_delegate_is_carried_through(modelwhy, with_other_delegate, tmp_path):
    new = tmp_path / "fixed.pte"
    flags = "--no-time", "--force", "--allow", "backends"
    report = modelwhy.json("fix", with_other_delegate, "-o", new, *flags)
    assert not report["checked_whole"] and report["needs"]["backends"] == ["XnnpackBackend"]
    assert not stock.contents(new).kernels
    old_payloads, new_payloads = (
        stock.payloads(path, "VulkanBackend") for path in (with_other_delegate, new)
    )
    assert old_payloads and new_payloads == old_payloads


def test_model_that_cannot_run_gets_a_static_report(modelwhy, with_other_delegate):
    result = modelwhy("explain", with_other_delegate, "--json")
    (line,) = result.stderr.splitlines()
    assert str(with_other_delegate) in line and "VulkanBackend" in line
    report = json.loads(result.stdout)
    assert report["basis"] == "predicted" and report["findings"]
