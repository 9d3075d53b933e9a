import numpy as np
import pytest
import torch
from exporting import Recipe, exported
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

LAYERS = {
    "c": lambda: nn.Conv2d(6, 8, 3, 2, groups=2, bias=False),
    "up": lambda: nn.ConvTranspose2d(8, 4, 2, 2, bias=False),
    "f": lambda: nn.Linear(8, 5, bias=False),
}


def products(m, x):
    y = m.f(m.up(m.c(x)))
    return (y @ y.mT).cumsum(-1)


def undelegated_products(m, x):
    return products(m, x)


@pytest.mark.parametrize("function", [products, undelegated_products])
def test_flops_agree_with_pytorch(modelwhy, function):
    recipe = Recipe(function, ((2, 6, 9, 9),), LAYERS, delegate=function is products)
    module = recipe.program().module()
    with FlopCounterMode(display=False) as counter:
        module(*recipe.make_inputs())
    kinds = "Conv2d ConvTranspose2d FullyConnected BatchMatrixMultiply convolution mm bmm"
    rows = modelwhy.json("ops", exported(recipe))["ops"]
    flops = sum(row["flops"] for row in rows if row["type"] in kinds.split())
    assert flops == counter.get_total_flops()


def test_profile_times_nodes_and_adds_up(modelwhy):
    model = exported(Recipe(products, ((2, 6, 9, 9),), LAYERS))
    report = modelwhy.json("profile", model, "--threads", "1")
    assert (report["schema"], report["threads"]) == (1, 1)
    assert 0 < report["call_ms"]["low"] <= report["call_ms"]["median"] <= report["call_ms"]["high"]
    rows = report["ops"]
    assert {(row["device"], row["basis"]) for row in rows} == {
        ("xnnpack", "measured"),
        ("kernel", "measured"),
    }
    total = sum(row["time_ms"] for row in rows) + report["rest_ms"]
    assert total == pytest.approx(report["total_ms"])
    assert [row["type"] for row in rows] == [
        row["type"] for row in modelwhy.json("ops", model)["ops"]
    ]


def rows_of_any_number(m, x):
    return x.cumsum(0)


def test_size_of_a_dynamic_input(modelwhy, tmp_path):
    model = exported(Recipe(rows_of_any_number, ((0, 4),), dynamic=((0,),)))
    np.savez_compressed(tmp_path / "in.npz", torch.randn(7, 4).numpy())
    assert modelwhy.json("profile", model, "--inputs", tmp_path / "in.npz")["calls"] > 0
    assert modelwhy.json("profile", model, "--shape", "0=7x4")["calls"] > 0
    assert "f32<=[24,4]" in modelwhy("profile", model, "--shape", "0=25x4", status=2).stderr


def test_explain_is_the_default_and_names_the_repair(modelwhy, vocoder):
    text = modelwhy(vocoder.name, cwd=vocoder.parent).stdout
    assert "1. constant-work" in text and "weight_norm" in text
    assert "modelwhy fix vocoder.pte -o vocoder.fast.pte" in text
    assert "\x1b" not in text


def test_fix_gives_the_same_bytes_and_then_nothing_more(modelwhy, vocoder, tmp_path):
    first, second, third = (tmp_path / f"{number}.pte" for number in range(3))
    report = modelwhy.json("fix", vocoder, "-o", first)
    assert report["changed"] and report["speedup"] > 0
    assert report["needs"] == {"runtime": "1.0", "backends": [], "kernels": []}
    modelwhy("fix", vocoder, "-o", second, "--no-time", "--threads", "1")
    assert "unchanged copy" in modelwhy("fix", first, "-o", third).stdout
    assert first.read_bytes() == second.read_bytes() == third.read_bytes()
