"""Files whose default method is healthy, and whose `encode` has a fault of some size."""

import torch
from exporting import Net, cached, code_of, write_program


def write(path, rows, second):
    def exported(body, shape, **members):
        return torch.export.export(Net(body, members, {}).eval(), (torch.randn(shape),))

    programs = {
        "forward": exported(
            lambda m, x: m.layer(x), (64, 256), layer=lambda: torch.nn.Linear(256, 256)
        ),
        second: exported(lambda _, x: (x**3).cumsum(-1).flip(0), (rows, 512)),
    }
    write_program(programs, path)


def two_methods(rows=128, second="encode"):
    name = f"{second}-{rows}"
    return cached(code_of(write) + name, name, lambda path: write(path, rows, second))
