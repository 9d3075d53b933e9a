"""An encoder of a fixed length runs at the real one, and any mask stays right."""

from pathlib import Path

import numpy as np
import padded
import pytest
import stock
import torch
from export_cache import code_in
from exporting import Recipe, cached, exported, write_program
from padded import all_tokens, first_token, mean_of_tokens, mean_with_padding


def model_of(ending, idiom="added", **options):
    def write(path):
        write_program(padded.encoder(ending, idiom, **options).program(), path)

    source = code_in(Path(padded.__file__))
    return cached(f"{ending.__name__} {idiom} {options} {source}", "encoder", write)


def repaired(modelwhy, old, folder, *allowed):
    flags = ["--allow", ",".join(allowed)] if allowed else []
    report = modelwhy.json("fix", old, "-o", folder / "new.pte", "--no-time", "--force", *flags)
    assert report["left_out"] == []
    return report, "padding" in [entry["name"] for entry in report["passes"]]


def padding_messages(modelwhy, model):
    slow = "--target", Path(__file__).with_name("eager_target.json")
    findings = modelwhy.json("explain", model, "--no-run", *slow)["findings"]
    return [finding["message"] for finding in findings if finding["id"] == "padded-length"]


def results_by_mask(old, new):
    ids = torch.randint(50, (padded.BATCH, padded.LENGTH), generator=torch.manual_seed(0))
    methods = stock.load(old), stock.load(new)
    for name, mask in padded.masks().items():
        yield name, mask, *(method.execute([ids, mask])[0] for method in methods)


@pytest.mark.parametrize("idiom", ["added", "filled", "fused"])
@pytest.mark.parametrize("ending", [first_token, mean_of_tokens, padded.sum_of_tokens])
def test_any_mask_gives_the_old_result(modelwhy, tmp_path, ending, idiom):
    old = model_of(ending, idiom)
    report, skips_padding = repaired(modelwhy, old, tmp_path, "kernels")
    assert skips_padding
    for name, _, before, after in results_by_mask(old, tmp_path / "new.pte"):
        assert stock.error_between(before, after) <= 1e-5, name
    added = stock.contents(tmp_path / "new.pte").operators - stock.contents(old).operators
    assert set(report["needs"]["kernels"]) == added - {"aten::_local_scalar_dense."} != set()


def test_a_quantized_encoder(modelwhy, tmp_path):
    old = model_of(first_token, quantize="dynamic")
    assert repaired(modelwhy, old, tmp_path, "kernels")[1]
    for name, _, before, after in results_by_mask(old, tmp_path / "new.pte"):
        assert stock.error_between(before, after) <= 3e-2, name


def test_padded_outputs_become_zeros_only_with_leave(modelwhy, tmp_path):
    old = model_of(all_tokens)
    assert not repaired(modelwhy, old, tmp_path, "kernels")[1]
    assert repaired(modelwhy, old, tmp_path, "kernels", "padding")[1]
    for name, mask, before, after in results_by_mask(old, tmp_path / "new.pte"):
        # Under a row that is all off, attention reads every position.
        real = int(mask.nonzero()[:, 1].max()) + 1 if mask.any(1).all() else padded.LENGTH
        assert stock.error_between(before[:, :real], after[:, :real]) <= 1e-5, name
        assert not after[:, real:].any(), name


def test_padding_that_reaches_the_result_is_kept(modelwhy, tmp_path):
    assert not repaired(modelwhy, model_of(mean_with_padding), tmp_path, "kernels", "padding")[1]


def test_no_kernel_is_added_unasked(modelwhy, tmp_path):
    report, skips_padding = repaired(modelwhy, model_of(first_token), tmp_path)
    assert not skips_padding and report["needs"]["kernels"] == []


@pytest.mark.parametrize(
    ("ending", "flag"),
    [(mean_of_tokens, "kernels`"), (all_tokens, "kernels,padding`"), (mean_with_padding, None)],
)
def test_explain_names_the_flags(modelwhy, ending, flag):
    messages = padding_messages(modelwhy, model_of(ending))
    assert [f"--allow {flag}" in message for message in messages] == [True] * (flag is not None)


def test_an_export_of_dynamic_length_has_no_finding(modelwhy):
    def write(path):
        layer, length = padded.Layer("added").eval(), torch.export.Dim("length", min=2, max=32)
        inputs = torch.randn(padded.BATCH, 9, padded.WIDTH), padded.prefixes(9, 5)[:, :9].clone()
        write_program(torch.export.export(layer, inputs, dynamic_shapes=[{1: length}] * 2), path)

    assert padding_messages(modelwhy, cached(code_in(Path(padded.__file__)), "any", write)) == []


def test_a_decoder_of_the_same_length_keeps_its_positions(modelwhy, tmp_path):
    old = exported(padded.translator())
    assert repaired(modelwhy, old, tmp_path, "kernels", "padding")[1]
    source, target = torch.randint(50, (2, padded.BATCH, padded.LENGTH))
    calls = [[source, padded.prefixes(9, 4), target]]
    assert stock.largest_error(stock.load(old), stock.load(tmp_path / "new.pte"), calls) <= 1e-5


def test_a_mask_from_token_ids_is_checked_on_padded_ids(modelwhy, tmp_path):
    recipe = padded.encoder(all_tokens, "filled")
    members, inputs = recipe.members, recipe.inputs[:1]
    old = exported(Recipe(padded.masked_by_ids, inputs, members))
    ids = torch.randint(2, 50, (padded.BATCH, padded.LENGTH)).masked_fill(
        padded.prefixes(9, 4) == 0, 1
    )
    np.savez(tmp_path / "ids.npz", ids.numpy())
    flags = "--allow", "kernels,padding", "--no-time", "--inputs", tmp_path / "ids.npz"
    assert modelwhy.json("fix", old, "-o", tmp_path / "new.pte", *flags)["left_out"] == []
    before, after = (stock.load(path).execute([ids])[0] for path in (old, tmp_path / "new.pte"))
    assert stock.error_between(before[:, :9], after[:, :9]) <= 1e-5 and not after[:, 9:].any()
