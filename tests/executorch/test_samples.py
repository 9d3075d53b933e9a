"""Many samples in --inputs, and what is measured on them."""

from functools import partial

import numpy as np
import pytest
import torch
from exporting import Net, Recipe, exported, quantized, write_program, written_by
from narrowing import CLASSIFIER, TIED, calls_for, layers, outputs, saved

CALLS = 12


@pytest.fixture(scope="module")
def pair(modelwhy, tmp_path_factory):
    """The old file, its int4 repair, the samples, and the report."""
    folder = tmp_path_factory.mktemp("pair")
    samples = saved(folder / "samples.npz", calls_for(TIED, CALLS))
    flags = "-o", folder / "new.pte", "--no-time", "--allow", "int4", "--inputs", samples
    return exported(TIED), folder / "new.pte", samples, modelwhy.json("fix", exported(TIED), *flags)


def measures_of(old, new, calls):
    a, b = (outputs(path, calls).reshape(-1, 2048) for path in (old, new))
    p, q = (torch.tensor(x).log_softmax(-1).numpy() for x in (a, b))
    first = np.argsort(-a)[:, :100]
    ranks = np.argsort(np.argsort(-np.take_along_axis(b, first, -1)))
    return {
        "snr_db": 10 * np.log10(np.square(a).sum() / np.square(a - b).sum()),
        "top1": np.mean(a.argmax(-1) == b.argmax(-1)),
        "rank": np.mean([np.corrcoef(row, np.arange(100))[0, 1] for row in ranks]),
        "kl": (np.exp(p) * (p - q)).sum(-1).mean(),
        "cosine": torch.cosine_similarity(torch.tensor(a), torch.tensor(b)).mean().item(),
    }


def assert_measures(reported, expected):
    assert {key: reported[key] for key in expected} == pytest.approx(expected, rel=1e-3, abs=1e-9)


def test_fix_reports_on_the_samples_that_it_held_back(pair):
    old, new, _, report = pair
    (reported,) = report["lossy"]["accuracy"]
    assert_measures(reported, measures_of(old, new, calls_for(TIED, CALLS)[3::4]))
    assert report["max_error"] == reported["max_error"] > 1e-3


def test_compare_reports_on_all(modelwhy, pair):
    old, new, samples, _ = pair
    (reported,) = modelwhy.json("compare", old, new, "--inputs", samples)["difference"]["accuracy"]
    assert reported["samples"] == CALLS
    assert_measures(reported, measures_of(old, new, calls_for(TIED, CALLS)))


def test_every_way_to_save_samples_gives_the_same_file(modelwhy, pair, tmp_path):
    old, new, _, _ = pair
    arrays = [ids.numpy() for (ids,) in calls_for(TIED, CALLS)]
    np.save(tmp_path / "batch.npy", np.concatenate(arrays))
    np.savez_compressed(
        tmp_path / "fortran.npz", ids=np.asfortranarray(np.stack(arrays)).astype(np.int32)
    )
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/notes.txt").write_text("not a sample")
    (tmp_path / "folder/._0.npy").write_text("a Mac's")
    for number, array in enumerate(arrays):
        np.save(tmp_path / f"folder/clip {number}.npy", array[0])
    for name in "batch.npy", "fortran.npz", "folder":
        flags = "--no-time", "--allow", "int4", "--inputs", tmp_path / name
        modelwhy("fix", old, "-o", tmp_path / "new.pte", *flags)
        assert (tmp_path / "new.pte").read_bytes() == new.read_bytes(), name


def masked(m, x, mask):
    return m.f0(x) * mask


MASKED = Recipe(masked, ((2, 256), lambda _: torch.ones(2, 1, dtype=torch.long)), layers(1))
X, MASK = np.ones((6, 2, 256), np.float32), np.ones((6, 2, 1), np.int64)
WITH_NAN = np.where(np.arange(6)[:, None, None] == 4, np.nan, X)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ((X[..., :255], MASK), "input 0 is f32[2,256], so it cannot be f32[6,2,255]"),
        ((X, MASK / 2), "it holds 0.5"),
        ((X, MASK[:5]), "one array has 6 samples, and another 5"),
        ((X[:5, 0], MASK[:5, 0]), "5 samples, which do not fill batches of 2"),
        ((X[:0], MASK[:0]), "cannot be f32[0,2,256]"),
        ((X,), "has 1 array, but the model takes 2 inputs"),
        ((WITH_NAN, MASK), "input 0 of sample 4 holds a NaN"),
    ],
)
def test_bad_samples_get_one_line(refusal, tmp_path, arrays, cause):
    np.savez(tmp_path / "bad.npz", *arrays)
    flags = "-o", tmp_path / "new.pte", "--allow", "int8", "--inputs", tmp_path / "bad.npz"
    line = refusal("fix", exported(MASKED), *flags)
    assert "bad.npz" in line and cause in line and not (tmp_path / "new.pte").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--tolerance", "snr=30"), "is for a lossy repair"),
        (("--pin", "0"), "is for a lossy repair"),
        (("--allow", "int8", "--tolerance", "psnr=30"), "no measure 'psnr'"),
        (("--allow", "int8", "--tolerance", "top1=99"), "is not like"),
        (("--allow", "int8", "--tolerance", "metric=1"), "only Python can give"),
        (("--allow", "int8", "--pin", "0=int3"), "is no precision"),
        (("--allow", "int4", "--group-size", "48"), "no multiple of 32"),
        (("--allow", "int8", "--inputs", "."), "no .npz or .npy file"),
    ],
)
def test_bad_flags_get_one_line(refusal, tmp_path, flags, cause):
    (tmp_path / "empty").mkdir()
    assert cause in refusal(
        "fix", exported(MASKED), "-o", "../new.pte", *flags, cwd=tmp_path / "empty"
    )


def test_other_commands_take_the_first_sample(modelwhy, pair):
    old, _, samples, _ = pair
    assert modelwhy.json("ops", old, "--inputs", samples)["ops"] == modelwhy.json("ops", old)["ops"]


def write_badly_calibrated(path):
    """The range after the third convolution is a tenth of what it should be."""
    torch.manual_seed(0)
    model = Net(CLASSIFIER.function, CLASSIFIER.members, {}).eval()
    inputs = tuple(CLASSIFIER.make_inputs())
    graph = quantized(model, inputs, dynamic=False)
    third = [node for node in graph.graph.nodes if "conv2d" in str(node.target)][2]
    (rounds,) = next(iter(third.users)).users
    for node in rounds, *rounds.users:
        node.update_arg(1, node.args[1] / 10)
    graph.recompile()
    write_program(torch.export.export(graph, inputs), path)


def test_compare_names_the_layer_that_was_quantized_wrongly(modelwhy, tmp_path):
    old, new = exported(CLASSIFIER), written_by(write_badly_calibrated)
    samples = saved(tmp_path / "samples.npz", calls_for(CLASSIFIER, 4))
    result = modelwhy.json("compare", old, new, "--inputs", samples, "--with-text")
    (parting,) = result["difference"]["partings"]
    (depthwise,) = [
        row for row in modelwhy.json("ops", new)["ops"] if row["type"] == "DepthwiseConv2d"
    ]
    assert parting["steepest"]["after"] == f"#{depthwise['index']} DepthwiseConv2d"
    assert parting["first"]["snr_db"] > 25 > 15 > parting["steepest"]["snr_db"]
    assert f"falls the most at B's {parting['steepest']['after']}" in " ".join(
        result["text"].split()
    )


def test_an_exact_repair_parts_nowhere(modelwhy, tmp_path):
    old, new = exported(CLASSIFIER), tmp_path / "new.pte"
    modelwhy("fix", old, "-o", new, "--no-time", "--force")
    samples = saved(tmp_path / "samples.npz", calls_for(CLASSIFIER, 4))
    partings = modelwhy.json("compare", old, new, "--inputs", samples)["difference"]["partings"]
    assert not any(parting["first"] for parting in partings)


@pytest.mark.parametrize(("share", "status"), [(0.9, 0), (1.1, 1)])
def test_a_budget_holds_accuracy(modelwhy, pair, tmp_path, share, status):
    old, new, samples, _ = pair
    found = measures_of(old, new, calls_for(TIED, CALLS))
    (tmp_path / "budget.toml").write_text(
        f'[accuracy]\nreference = "{old}"\ninputs = "{samples}"\nmin_cosine = "90%"\n'
        f"min_snr = {found['snr_db'] * share}\nmax_kl = {found['kl'] / share}\n"
    )
    result = modelwhy.json("check", new, "--budget", tmp_path / "budget.toml", status=status)
    verdicts = {limit["key"]: limit["passed"] for limit in result["accuracy"]}
    assert verdicts == {"min_snr": not status, "max_kl": not status, "min_cosine": True}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [("", "needs a limit"), ("min_top1 = 99", "up to 1"), ("max_snr = 3", "no key 'max_snr'")],
)
def test_a_budget_with_bad_accuracy_is_refused(refusal, pair, tmp_path, lines, cause):
    old, new, samples, _ = pair
    (tmp_path / "b.toml").write_text(
        f'[accuracy]\nreference = "{old}"\ninputs = "{samples}"\n{lines}'
    )
    assert cause in refusal("check", new, "--budget", tmp_path / "b.toml")


def waveform(m, x):
    return m.f(x).tanh()


@pytest.mark.parametrize(("length", "channels"), [(100, 1), (1, 100)])
def test_only_a_convolution_of_one_pixel_gives_scores(modelwhy, tmp_path, length, channels):
    members = {"f": partial(torch.nn.Conv1d, 8, channels, 1)}
    recipe = Recipe(waveform, ((1, 8, length),), members, delegate=False)
    samples, model = saved(tmp_path / "s.npz", calls_for(recipe, 2)), exported(recipe)
    (found,) = modelwhy.json("compare", model, model, "--inputs", samples)["difference"]["accuracy"]
    assert (found["top1"] is not None) == (length == 1)
