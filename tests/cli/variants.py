"""One small network as a user's folder holds it: in several formats, with what lies beside them."""

import numpy as np
import torch
from torch import nn


class Scorer(nn.Module):
    """Its inputs are not in the order of their names, as Core ML sorts them."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 16, 3, padding=1)
        self.depthwise = nn.Conv2d(16, 16, 3, stride=2, groups=16)
        self.head = nn.Linear(16, 256)

    def forward(self, pixels, offset):
        features = self.depthwise(self.conv(pixels - 2 * offset).relu()).relu()
        return self.head(features.mean((2, 3))), features


def export(model, inputs):
    return torch.export.export(model.eval(), inputs)


def write_coreml(folder, model, inputs):
    import coremltools as ct
    from executorch import exir
    from executorch.backends.apple.coreml.compiler import CoreMLBackend
    from executorch.backends.apple.coreml.partition import CoreMLPartitioner

    for name, precision, target in (
        ("fp32", ct.precision.FLOAT32, ct.target.iOS16),
        ("fp16", ct.precision.FLOAT16, ct.target.iOS18),
    ):
        ct.convert(
            export(model, inputs).run_decompositions({}),
            compute_precision=precision,
            minimum_deployment_target=target,
            skip_model_load=True,
        ).save(folder / f"{name}.mlpackage")
    specs = CoreMLBackend.generate_compile_specs(minimum_deployment_target=ct.target.iOS17)
    lowered = exir.to_edge_transform_and_lower(
        export(model, inputs), partitioner=[CoreMLPartitioner(compile_specs=specs)]
    )
    (folder / "apple.pte").write_bytes(lowered.to_executorch().buffer)


def write(folder):
    import recording
    from exporting import hasten_exports, quantized, write_program

    hasten_exports()
    torch.manual_seed(0)
    model, inputs = Scorer().eval(), (torch.randn(1, 3, 32, 32), torch.randn(1, 3, 32, 32))
    np.savez(folder / "inputs.npz", *inputs)
    write_program(export(model, inputs), folder / "float.pte")
    write_program(torch.export.export(quantized(model, inputs, False), inputs), folder / "int8.pte")
    write_coreml(folder, model, inputs)
    recording.record(folder / "float.pte", folder / "float.etdump", [("forward", inputs)] * 6)
    # The keys of their weights are the same, and the weights are not.
    for name, one in (("outside", model), ("tuned", Scorer())):
        write_program(export(one, inputs), folder / f"{name}.pte", delegate=False, external=True)
    rows = {"encoder": torch.randn(64, 128), "decoder": torch.randn(1, 128)}
    np.savez(folder / "row.npz", rows["decoder"])
    for name, delegate in (("pair", True), ("plain-pair", False)):
        torch.manual_seed(1)
        layers = {
            "encoder": nn.Linear(128, 128),
            "decoder": nn.Sequential(nn.Linear(128, 128), nn.Sigmoid()),
        }
        methods = {method: export(layers[method], (x,)) for method, x in rows.items()}
        write_program(methods, folder / f"{name}.pte", delegate=delegate)
    calls = [("encoder", [rows["encoder"]]), *[("decoder", [rows["decoder"]])] * 3] * 2
    recording.record(folder / "pair.pte", folder / "pair.etdump", calls)
