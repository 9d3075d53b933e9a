"""Fewer bits in a package: what overflows fp16, and weights in 8 or 4 bits."""

import coremltools as ct
import functions
import numpy as np
import pytest
import symptoms
import torch
from converting import IOS18, conv, mb, model, tensor, types, weights
from torch_mil import Package, rounded

RANDOM = np.random.default_rng(0)


def save(made, folder, name="in"):
    made.save(str(folder / f"{name}.mlpackage"))
    return folder / f"{name}.mlpackage"


def snr_between(old, new, arrays, function="main"):
    old, new = Package(old), Package(new)
    (var,) = old.functions[function].inputs.values()
    expected, actual = (
        torch.cat(
            [next(iter(side.run({var.name: rounded(x, var)}, function).values())) for x in arrays]
        )
        for side in (old, new)
    )
    return float(10 * torch.log10(expected.square().sum() / (expected - actual).square().sum()))


def with_root_mean_square(dtype, reduce=mb.reduce_mean):
    def body(x):
        x = conv(x, 16)
        mean = reduce(x=mb.mul(x=x, y=x, name="squares"), axes=[1], keep_dims=True)
        return conv(mb.mul(x=x, y=mb.rsqrt(x=mean)), 16)

    return model(body, tensor(1, 16, 8, 8, dtype=dtype))


@pytest.mark.parametrize(
    ("reduce", "in_fp32"), [(mb.reduce_mean, []), (mb.reduce_max, ["mul", "reduce_max", "rsqrt"])]
)
def test_fp16_spares_what_overflows(modelwhy, tmp_path, reduce, in_fp32):
    """A root mean square is rescaled instead."""
    source, output = (
        save(with_root_mean_square(types.fp32, reduce), tmp_path),
        tmp_path / "out.mlpackage",
    )
    arrays = 100 * RANDOM.normal(size=(2, 1, 16, 8, 8))
    np.save(tmp_path / "x.npy", arrays)
    given = "--inputs", tmp_path / "x.npy"
    (finding,) = [
        one for one in modelwhy.json(source, *given)["findings"] if one["id"] == "fp16-overflow"
    ]
    assert [op["name"] for op in finding["ops"]] == ["squares"] and finding[
        "fix_flags"
    ] == "--allow fp16"
    report = modelwhy.json("fix", source, "-o", output, "--allow", "fp16", *given)
    ops = [op for op in Package(output).ops() if op.op_type != "cast"]
    assert [op.op_type for op in ops if op.outputs[0].dtype == types.fp32] == in_fp32
    assert snr_between(source, output, arrays) > 55
    assert [one["reason"] for one in report["coreml"]["uncured"]] == ["its values overflow fp16"][
        : len(in_fp32)
    ]


@pytest.mark.parametrize(("size", "severities"), [(100, ["high"]), (1, [])])
def test_an_overflow_in_fp16_is_an_alarm(modelwhy, tmp_path, size, severities):
    np.save(tmp_path / "x.npy", size * RANDOM.normal(size=(1, 16, 8, 8)))
    findings = modelwhy.json(
        save(with_root_mean_square(types.fp16), tmp_path), "--inputs", tmp_path / "x.npy"
    )["findings"]
    assert [one["severity"] for one in findings if one["id"] == "fp16-overflow"] == severities


def smooth_images(count):
    """Neighbouring pixels and channels are alike, as in a photograph."""
    return np.cumsum(np.cumsum(RANDOM.normal(size=(count, 1, 16, 12, 12)), 2), 4) / 8


def small_network(target=IOS18):
    def body(x):
        x = mb.relu(
            x=mb.conv(x=x, weight=weights(32, 16, 3, 3) / 8, pad_type="same", strides=[2, 2])
        )
        return mb.linear(x=mb.transpose(x=x, perm=[0, 2, 3, 1]), weight=weights(96, 32) / 4)

    return model(body, tensor(1, 16, 12, 12), target=target)


@pytest.fixture
def compressed(modelwhy, tmp_path):
    np.save(tmp_path / "samples.npy", smooth_images(32))

    def call(made, *flags, **options):
        source, output = save(made, tmp_path), tmp_path / "out.mlpackage"
        report = modelwhy.json(
            "fix", source, "-o", output, "--inputs", tmp_path / "samples.npy", *flags, **options
        )
        return report, source, output

    return call


def precisions_in(report):
    return [layer["precision"] for layer in report["lossy"]["layers"]]


@pytest.mark.parametrize(
    ("allow", "target"), [("int8", ct.target.iOS16), ("int8", IOS18), ("int4", IOS18)]
)
def test_weights_have_less_error_than_coremltools_gives_at_that_size(
    modelwhy, compressed, tmp_path, allow, target
):
    made, unseen = small_network(target), smooth_images(8)
    report, source, output = compressed(made, "--allow", allow, "--tolerance", "snr=0")
    theirs = save(
        symptoms.quantized(made, dtype=allow, granularity="per_channel"), tmp_path, "theirs"
    )
    assert precisions_in(report) == [allow] * 2
    assert report["after"]["file_bytes"] < 1.05 * modelwhy.json("size", theirs)["file_bytes"]
    ours = snr_between(source, output, unseen)
    assert ours > snr_between(source, theirs, unseen) + 3
    assert report["lossy"]["accuracy"][0]["snr_db"] == pytest.approx(ours, abs=2)
    assert all("ane" in op["supported"] for op in modelwhy.json("ops", output)["ops"])


def test_layers_are_raised_until_the_tolerance_holds(compressed):
    report, source, output = compressed(small_network(), "--allow", "int4", "--tolerance", "snr=40")
    assert (
        "int4" not in precisions_in(report) and snr_between(source, output, smooth_images(8)) > 40
    )
    report, _, _ = compressed(
        small_network(), "--allow", "int8", "--tolerance", "snr=100", may_drop_pass=True
    )
    assert not report["changed"] and [entry["name"] for entry in report["left_out"]] == ["int8"]


def test_a_pin_keeps_a_layer_and_an_old_package_gets_8_bits(compressed):
    assert precisions_in(compressed(small_network(), "--allow", "int4", "--pin", "0")[0]) == [
        "float",
        "int4",
    ]
    report, _, _ = compressed(small_network(ct.target.iOS17), "--allow", "int4")
    assert precisions_in(report) == ["int8"] * 2 and any(
        "iOS 18" in note for note in report["notes"]
    )


def test_weights_that_functions_share_stay_shared(modelwhy, built, tmp_path):
    source, output = built(functions.write) / "model.mlpackage", tmp_path / "out.mlpackage"
    np.save(tmp_path / "long.npy", RANDOM.normal(size=(4, 256, 512)))
    flags = "--allow", "int8", "--inputs", f"long={tmp_path / 'long.npy'}", "--with-text"
    report = modelwhy.json("fix", source, "-o", output, *flags)
    assert report["after"]["file_bytes"] < 0.26 * functions.SHARED_BYTES
    assert "for short was checked only on made-up inputs" in " ".join(report["text"].split())
    assert snr_between(source, output, RANDOM.normal(size=(2, 1, 512)), "short") > 35


def test_weights_whose_harm_cannot_be_measured_are_not_compressed(refusal, tmp_path):
    source = save(model(lambda x: mb.sinh(x=conv(x)), tensor(1, 16, 8, 8)), tmp_path)
    assert "cannot be measured" in refusal(
        "fix", source, "-o", tmp_path / "out.mlpackage", "--allow", "int8"
    )
