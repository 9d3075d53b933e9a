"""Models that each use one feature of the file formats."""

import coremltools as ct
import numpy as np
import torch
from converting import IOS18, conv, convert, convs, mb, model, program, tensor, types, weights
from coremltools.models import datatypes, tree_ensemble
from coremltools.models.neural_network import NeuralNetworkBuilder
from coremltools.optimize import coreml as cto

IMAGE = (1, 64, 64, 64)


def blocks():
    def body(x, count):
        def step(i, y):
            return mb.add(x=i, y=1), mb.cond(
                pred=mb.less(x=i, y=2),
                _true_fn=lambda: conv(y),
                _false_fn=lambda: mb.tanh(x=y),
            )

        def goes_on(i, y):
            return mb.less(x=i, y=limit)

        limit = mb.squeeze(x=count)
        return mb.relu(x=mb.while_loop(_cond=goes_on, _body=step, loop_vars=(0, x))[1])

    return model(body, tensor(*IMAGE), tensor(1, dtype=types.int32))


def image_input():
    sizes = ct.EnumeratedShapes([(1, 3, 32, 48), (1, 3, 64, 96)])
    source = program(convs, tensor(*sizes.symbolic_shape, dtype=types.fp32))
    return convert(source, inputs=[ct.ImageType("x0", sizes)])


def dense():
    return model(lambda x: convs(x, 4), tensor(*IMAGE))


def palette():
    return cto.palettize_weights(
        dense(), cto.OptimizationConfig(cto.OpPalettizerConfig(nbits=4, mode="uniform"))
    )


def sparse():
    return cto.prune_weights(
        dense(), cto.OptimizationConfig(cto.OpMagnitudePrunerConfig(target_sparsity=0.75))
    )


def pipeline():
    first = model(lambda x: mb.relu(x=conv(x), name="x1"), tensor(*IMAGE))

    @mb.program(input_specs=[tensor(*IMAGE)], opset_version=IOS18)
    def second(x1):
        return conv(x1, 8)

    return ct.utils.make_pipeline(first, convert(second))


def tree():
    builder = tree_ensemble.TreeEnsembleRegressor([("x", datatypes.Array(2))], "y")
    builder.set_default_prediction_value(0.0)
    builder.add_leaf_node(0, 0, 1.0)
    return ct.models.MLModel(builder.spec, skip_model_load=True)


def old_network():
    """From before iOS 13, when every tensor had five axes."""
    builder = NeuralNetworkBuilder([("x", datatypes.Array(3, 20, 20))], [("y", None)])
    filters = weights(3, 3, 3, 8, dtype=np.float32)
    builder.add_convolution(
        "conv", 3, 8, 3, 3, 2, 2, "valid", 1, filters, None, False, False, None, "x", "a"
    )
    builder.add_pooling("pool", 3, 3, 3, 3, "MAX", "VALID", "a", "b")
    builder.add_flatten("flat", 0, "b", "c")
    builder.add_inner_product("fc", weights(5, 72, dtype=np.float32), None, 72, 5, False, "c", "y")
    return ct.models.MLModel(builder.spec, skip_model_load=True)


def write(folder, name):
    made = globals()[name]()
    made.save(str(folder / ("model.mlpackage" if made.is_package else "model.mlmodel")))


class Interrupted(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.nn.Conv2d(16, 32, 3, padding=1)
        self.second = torch.nn.Conv2d(32, 8, 3, padding=1)

    def forward(self, x):
        return self.second(torch.erf(self.first(x)))


def write_pte(folder, kind, specs=None):
    """`split` leaves the op between the convolutions to ExecuTorch. `methods` has two sizes, and
    `shared` has them as functions of one package."""
    from executorch.backends.apple.coreml.compiler import CoreMLBackend, coreml_preprocess
    from executorch.backends.apple.coreml.partition import CoreMLPartitioner
    from executorch.exir import to_edge_transform_and_lower

    units = ct.ComputeUnit.CPU_ONLY if kind == "cpu" else ct.ComputeUnit.ALL
    specs = specs or CoreMLBackend.generate_compile_specs(
        compute_unit=units, minimum_deployment_target=IOS18
    )
    has_two = kind in ("methods", "shared")
    if has_two:
        choices = coreml_preprocess.MULTIMETHOD_WEIGHT_SHARING_STRATEGY
        strategy = choices.POSITIONAL if kind == "shared" else choices.DISABLED
        specs.append(
            CoreMLBackend.generate_multimethod_weight_sharing_strategy_compile_spec(strategy)
        )
    sides = {"forward": 128, "small": 16} if has_two else {"forward": 128}
    net = Interrupted().eval()
    programs = {
        name: torch.export.export(net, (torch.zeros(1, 16, side, side),))
        for name, side in sides.items()
    }
    partitioner = CoreMLPartitioner(
        compile_specs=specs,
        skip_ops_for_coreml_delegation=["aten.erf.default"] if kind == "split" else [],
    )
    edge = to_edge_transform_and_lower(programs, partitioner=[partitioner])
    (folder / "model.pte").write_bytes(edge.to_executorch().buffer)
