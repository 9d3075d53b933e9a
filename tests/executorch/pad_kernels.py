"""Exports that keep the kernels for reflected and replicated padding, which are decomposed by
default."""

import torch
from exporting import cached


def with_pad_kernels(cache, recipe):
    def write(path):
        from executorch import exir

        names = [f"{mode}_pad{axes}d" for mode in ("reflection", "replication") for axes in (1, 2)]
        kept = [getattr(torch.ops.aten, name).default for name in names]
        table = torch.export.default_decompositions()
        for op in kept:
            table.pop(op, None)
        config = exir.EdgeCompileConfig(_check_ir_validity=False, preserve_ops=kept)
        edge = exir.to_edge(recipe.program().run_decompositions(table), compile_config=config)
        path.write_bytes(edge.to_executorch().buffer)

    return cached(cache, recipe.function, write)
