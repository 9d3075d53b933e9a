"""The .ptd files that `fix` writes beside a program."""

import os

import modelwhy as api
import pytest
import torch
from executorch import exir
from executorch.extension.pybindings.portable_lib import _load_for_executorch

X = torch.ones(2, 16)


@pytest.fixture(autouse=True)
def executable(modelwhy, monkeypatch, tmp_path):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def models():
    """Two of one design, whose weights both go to weights.ptd."""
    config = exir.ExecutorchBackendConfig(external_constants=lambda _: "weights")
    modules = [torch.nn.Linear(16, 16) for _ in range(2)]
    return [(m, exir.to_edge(torch.export.export(m, (X,))).to_executorch(config)) for m in modules]


def fix(model, output, **options):
    return api.fix(model[1], output, time=False, **options)


def assert_is(model, *files):
    torch.testing.assert_close(_load_for_executorch(*files).forward((X,))[0], model[0](X))


def test_another_models_weights_stay(models):
    first, second = models
    fix(first, "a.pte")
    with pytest.raises(api.InputError, match=r"weights\.ptd: holds the weights of a\.pte"):
        fix(second, "b.pte")
    assert sorted(os.listdir()) == ["a.pte", "weights.ptd"]
    fix(first, "b.pte")  # the same weights
    with pytest.raises(api.InputError, match=r"weights of a\.pte"):
        fix(second, "b.pte")
    fix(second, "c.pte", allow="embed-data")
    assert_is(first, "a.pte", "weights.ptd")
    assert_is(first, "b.pte", "weights.ptd")
    assert_is(second, "c.pte")


def test_weights_whose_model_is_elsewhere_stay(models):
    fix(models[0], "a.pte")
    os.rename("a.pte", "a.bin")
    for output in ("b.pte", "weights.ptd"):
        with pytest.raises(api.InputError, match=r"weights\.ptd"):
            fix(models[1], output)
    assert_is(models[0], "a.bin", "weights.ptd")


def test_a_new_export_replaces_its_own_weights_and_keeps_them_private(models, tmp_path):
    (tmp_path / "store").mkdir()
    os.symlink("store/v1.ptd", "weights.ptd")
    fix(models[0], "a.pte")
    os.chmod("a.pte", 0o600)
    fix(models[1], "a.pte")
    assert_is(models[1], "a.pte", "store/v1.ptd")
    assert os.path.islink("weights.ptd") and os.stat("weights.ptd").st_mode & 0o777 == 0o600
    assert os.listdir("store") == ["v1.ptd"]


@pytest.mark.parametrize("command", [api.ops, api.kernels])
def test_a_saved_result_is_no_more_readable_than_its_model(models, command):
    fix(models[0], "a.pte")
    os.chmod("a.pte", 0o600)
    command("a.pte").save("saved.json")
    assert os.stat("saved.json").st_mode & 0o777 == 0o600
