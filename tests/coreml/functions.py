"""A package of two functions that share their weights, as coremltools' manual makes one."""

import coremltools as ct
import numpy as np
from converting import mb, model, tensor, types, weights

SHARED_BYTES = 2 * 512 * 512 * 4


def write(folder):
    first, second = (weights(512, 512, dtype=np.float32) / 16 for _ in range(2))

    def body(x):
        x = mb.relu(x=mb.linear(x=x, weight=first))
        if x.shape[0] > 1:
            x = mb.cumsum(x=x, axis=1)
        return mb.linear(x=x, weight=second)

    description = ct.utils.MultiFunctionDescriptor()
    for name, tokens in [("short", 1), ("long", 256)]:
        path = str(folder / f"{name}.mlpackage")
        model(body, tensor(tokens, 512, dtype=types.fp32)).save(path)
        description.add_function(path, "main", name)
    description.default_function_name = "short"
    ct.utils.save_multifunction(description, str(folder / "model.mlpackage"))
