import json

import coremltools as ct
import networks
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

FORMS = ["mlpackage", "mlmodel"]


def sizes_in(tensor):
    assert "?" not in tensor
    return [int(size) for size in tensor.partition("[")[2][:-1].split(",") if size]


def ops_at(modelwhy, folder, form, shape):
    listing = modelwhy.json(
        "ops", folder / f"model.{form}", "--shape", "x0=" + "x".join(map(str, shape))
    )
    assert listing["model"]["remarks"] == []
    return listing["ops"]


def shapes_by_name(ops):
    return {op["name"]: sizes_in(op["outputs"][0]) for op in ops}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", networks.PROGRAMS)
def test_each_op_has_the_shape_that_coremltools_gives_it(modelwhy, built, name, form):
    folder = built(networks.write_ops, name, form)
    expected = json.loads((folder / "shapes.json").read_text())
    found = shapes_by_name(ops_at(modelwhy, folder, form, networks.OTHER))
    assert len(expected) >= 3
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", networks.NETWORKS)
def test_a_flexible_network_has_the_shapes_of_a_fixed_one(modelwhy, built, name, form):
    folder = built(networks.write_network, name, form)
    expected = json.loads((folder / "shapes.json").read_text())
    found = shapes_by_name(ops_at(modelwhy, folder, form, networks.NETWORKS[name][2]))
    if form == "mlmodel":
        layers = ct.utils.load_spec(str(folder / "model.mlmodel")).neuralNetwork.layers
        found = {layer.output[0]: found[layer.name] for layer in layers if layer.name in found}
    # The converter numbers the ops that it adds itself, differently in each conversion.
    common = [
        name for name in expected if name in found and not name.startswith(("transpose_", "cast_"))
    ]
    assert len(common) >= len(expected) / 2
    assert {name: found[name] for name in common} == {name: expected[name] for name in common}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["mobilenet", "shufflenet", "squeezenet"])
def test_flops_are_those_that_pytorch_counts(modelwhy, built, name, form):
    make, _, shape = networks.NETWORKS[name]
    with FlopCounterMode(display=False) as counter:
        make().eval()(torch.zeros(shape))
    ops = ops_at(modelwhy, built(networks.write_network, name, form), form, shape)
    assert (
        sum(op["flops"] for op in ops if op["type"] in ("conv", "linear"))
        == counter.get_total_flops()
    )


def test_a_shape_that_the_model_does_not_take_is_refused(refusal, built):
    path = built(networks.write_network, "tagger", "mlpackage") / "model.mlpackage"
    assert "takes 1x8 or 1x21, not 1x9" in refusal("ops", path, "--shape", "x0=1x9")
    assert "has no input 'x'; it has x0" in refusal("ops", path, "--shape", "x=1x8")
