"""Repaired files under XNNPACK's weight cache, which is on by default on Android and iOS."""

import pytest
import stock
import torch
import torch.nn.functional as F
from executorch.runtime import Runtime
from exporting import Net, write_program, written_by
from torch import nn

WIDE, NARROW = (torch.ones(8, 256),), (torch.ones(8, 64),)


def program_of(function, inputs, **members):
    model = Net(function, {}, {})
    for name, member in members.items():
        if torch.is_tensor(member):
            model.register_buffer(name, member)
        else:
            setattr(model, name, member)
    return torch.export.export(model.eval(), inputs)


def layer_and_eighth():
    """Quantized, the two have equal bytes and other scales."""
    whole, eighth = (nn.Linear(256, 512, bias=False) for _ in range(2))
    eighth.weight.data = whole.weight.data / 8
    return {"whole": whole, "eighth": eighth}


def in_two_methods(path):
    layers = layer_and_eighth()
    programs = {name: program_of(lambda m, x: m.f(x), WIDE, f=f) for name, f in layers.items()}
    write_program(programs, path)


def scaled_in_one_method(path):
    f = nn.Linear(256, 512, bias=False)
    whole = program_of(lambda m, x: m.f(x), WIDE, f=f)
    write_program({"whole": whole, "eighth": program_of(lambda m, x: m.f(x) / 8, WIDE, f=f)}, path)


def in_one_delegate(path):
    both = program_of(lambda m, x: (m.whole(x), m.eighth(x.tanh())), WIDE, **layer_and_eighth())
    write_program(both, path)


def small_and_in_one_delegate(path):
    def both(m, x):
        return F.linear(x, m.steps.float()), F.linear(x.tanh(), m.steps.float() / 8)

    steps = torch.randint(-127, 128, (64, 64), dtype=torch.int8)
    write_program(program_of(both, NARROW, steps=steps), path)


@pytest.fixture
def weight_cache():
    def switch(is_on):
        registry = Runtime.get().backend_registry
        registry.set_option("XnnpackBackend", {"weight_cache_enabled": is_on})

    yield switch
    switch(False)


def all_methods(path):
    program = Runtime.get().load_program(path)
    return {name: program.load_method(name) for name in sorted(program.method_names)}


@pytest.mark.parametrize(
    ("write", "width"),
    [
        (in_two_methods, 256),
        (scaled_in_one_method, 256),
        (in_one_delegate, 256),
        (small_and_in_one_delegate, 64),
    ],
)
def test_equal_bytes_keep_their_own_scales(modelwhy, weight_cache, tmp_path, write, width):
    old, new = written_by(write), tmp_path / "fixed.pte"
    report = modelwhy.json("fix", old, "-o", new, "--allow", "int8", "--no-time", "--force")
    assert report["left_out"] == []
    assert new.stat().st_size < 150_000  # one copy, in int8
    expected = all_methods(old)
    weight_cache(True)
    for name, method in all_methods(new).items():
        assert stock.largest_error(expected[name], method, [[torch.randn(8, width)]]) < 0.05


def whole_alone(path):
    write_program(program_of(lambda m, x: m.f(x), WIDE, f=layer_and_eighth()["whole"]), path)


def eighth_alone(path):
    write_program(program_of(lambda m, x: m.f(x), WIDE, f=layer_and_eighth()["eighth"]), path)


def test_two_files_in_one_process_keep_their_own_scales(modelwhy, weight_cache, tmp_path):
    files = {written_by(write): tmp_path / write.__name__ for write in (whole_alone, eighth_alone)}
    for old, new in files.items():
        modelwhy("fix", old, "-o", new, "--allow", "int8", "--no-time", "--force")
    expected = [stock.load(old) for old in files]
    weight_cache(True)
    for pair in zip(expected, [stock.load(new) for new in files.values()], strict=True):
        assert stock.largest_error(*pair, [[torch.randn(8, 256)]]) < 0.05
