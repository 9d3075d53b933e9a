"""Several models or a folder give one table."""

import csv
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import modelwhy as api
import numpy as np
import pytest
from export_cache import code_in, made_once
from test_terminal import on_terminal, widest  # noqa: F401

VARIANTS = ("float.pte", "int8.pte", "fp32.mlpackage", "fp16.mlpackage", "apple.pte")


@pytest.fixture(scope="session")
def made():
    def write(folder):
        import variants

        variants.write(folder)

    return made_once("variants", code_in(Path(__file__).with_name("variants.py")), write)


@pytest.fixture
def folder(made, tmp_path):
    """Copies files into a new folder: `folder("a.pte", **{"sub/b.pte": "a.pte"})`."""

    def fill(*names, **renamed):
        for target, source in ({name: name for name in names} | renamed).items():
            place = tmp_path / "models" / target
            place.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (made / source).is_dir() else shutil.copy)(made / source, place)
        return tmp_path / "models"

    return fill


@pytest.fixture(scope="session")
def full(modelwhy, made):
    return modelwhy.json("compare", *VARIANTS, "--inputs", "inputs.npz", cwd=made)


def rows_of(report):
    return {row["name"]: row for row in report["rows"]}


def names_in(paths):
    return [Path(path).name for path in paths]


def stock_outputs(made, name, data=None):
    import stock
    import torch

    inputs = [torch.from_numpy(array) for array in np.load(made / "inputs.npz").values()]
    return stock.load(made / name, data=data and made / data).execute(inputs)


def stock_error(made, *model):
    import stock

    pairs = zip(stock_outputs(made, "float.pte"), stock_outputs(made, *model), strict=True)
    return max(stock.error_between(*pair) for pair in pairs)


def test_each_figure_is_that_of_the_model(modelwhy, made, full):
    rows = rows_of(full)
    assert tuple(rows) == VARIANTS and full["reference"] == "float.pte"
    for name, row in rows.items():
        files = [path for path in (made / name, *(made / name).rglob("*")) if path.is_file()]
        assert row["file_bytes"] == sum(path.stat().st_size for path in files)
        alone = modelwhy.json("size", made / name, "--no-run")
        assert row["memory_bytes"] == alone["memory"]["predicted_bytes"]
    assert [row["ios"] for row in rows.values()] == [None, None, "16", "18", "17"]
    assert [bool(row["executorch"]) for row in rows.values()] == [True, True, False, False, True]
    assert rows["float.pte"]["device"] == "XNNPACK"
    assert full["smallest"] == min(rows, key=lambda name: rows[name]["file_bytes"])


def test_times_are_ranked_only_on_one_scale(full):
    assert [(one["scale"], one["basis"], set(one["models"])) for one in full["rankings"]] == [
        ("timed here", "measured", set(VARIANTS[:2])),
        ("M4 estimate", "predicted", set(VARIANTS[2:])),
    ]
    assert full["summary"].startswith("Of the 2 that can be compared on this machine, ")


def test_the_difference_is_that_of_the_stock_runtime(made, full):
    difference = rows_of(full)["int8.pte"]["difference"]
    assert difference["max_error"] == pytest.approx(stock_error(made, "int8.pte"), rel=1e-3)
    assert not difference["evaluated"] and len(difference["outputs"]) == 2


def test_core_ml_is_evaluated_at_its_own_precision(full):
    errors = {name: rows_of(full)[name]["difference"]["max_error"] for name in VARIANTS[2:]}
    assert errors["fp32.mlpackage"] < 1e-5
    assert 1e-4 < errors["fp16.mlpackage"] < 5e-3 and 1e-4 < errors["apple.pte"] < 5e-3


def test_two_files_stay_a_comparison_and_gain_the_difference(modelwhy, made, full):
    arguments = "compare", "float.pte", "fp16.mlpackage", "--inputs", "inputs.npz"
    report = modelwhy.json(*arguments, "--with-text", cwd=made)
    assert "rankings" not in report
    assert report["difference"] == rows_of(full)["fp16.mlpackage"]["difference"]
    text = " ".join(report["text"].split())
    assert "B's outputs differ from those of A by up to 0.0" in text
    assert "not from Apple's hardware" in text
    assert modelwhy.json(*arguments[:3], cwd=made)["difference"] is None


def test_a_folder_gives_each_file_to_its_model(modelwhy, made, folder):
    models = folder(
        *("float.pte", "outside.pte", "outside.ptd", "tuned.pte", "tuned.ptd", "inputs.npz"),
        **{"runs/pixel.etdump": "float.etdump", "ios/fp16.mlpackage": "fp16.mlpackage"},
    )
    (models / "README.md").write_text("# Variants\n")
    (models / "._float.pte").write_bytes(b"\0\5\26\7")
    flags = "--inputs", models / "inputs.npz"
    report = modelwhy.json(models / "float.pte", models, *flags)
    rows = rows_of(report)
    assert set(rows) == {"float.pte", "outside.pte", "tuned.pte", "ios/fp16.mlpackage"}
    assert report["notes"] == [] and names_in(rows["float.pte"]["evidence"]) == ["pixel.etdump"]
    assert [time["scale"] for time in rows["float.pte"]["times"]] == ["recorded", "timed here"]
    for name in ("outside", "tuned"):
        row, files = rows[f"{name}.pte"], (f"{name}.pte", f"{name}.ptd")
        assert names_in(row["data"]) == [files[1]]
        assert row["file_bytes"] == sum((made / file).stat().st_size for file in files)
        assert row["difference"]["max_error"] == pytest.approx(stock_error(made, *files), abs=1e-5)


def test_a_doubt_about_whose_file_it_is_is_not_guessed_away(modelwhy, folder):
    models = folder(
        "outside.pte",
        **{"one.ptd": "outside.ptd", "two.ptd": "tuned.ptd", "run.etdump": "float.etdump"},
        **{"a.pte": "float.pte", "b.pte": "float.pte"},
    )
    report = modelwhy.json(models, "--no-run")
    assert not any(row["data"] or row["evidence"] for row in report["rows"])
    assert rows_of(report)["outside.pte"]["lacks_weights"] and report["smallest"] != "outside.pte"
    notes = " ".join(report["notes"])
    assert "its weights could be those of" in notes and "fits both a.pte and b.pte" in notes
    named = modelwhy.json("a.pte", "b.pte", "run.etdump", "--no-run", cwd=models)
    assert [row["evidence"] for row in named["rows"]] == [[], ["run.etdump"]]


def test_files_of_one_name_and_links_that_loop(modelwhy, folder):
    models = folder(
        **{"a/model.pte": "outside.pte", "a/model.ptd": "outside.ptd", "b/model.pte": "tuned.pte"}
    )
    (models / "a/up").symlink_to("..")
    (models / "a/out").symlink_to(models.parent)
    (models / "b/self").symlink_to("self")
    (models / "0-latest.pte").symlink_to("a/model.pte")
    for arguments in ([models], [models / "a/model.pte", models / "b/model.pte", models]):
        rows = rows_of(modelwhy.json(*arguments, "--no-run"))
        assert {name: row["lacks_weights"] for name, row in rows.items()} == {
            "a/model.pte": False,
            "b/model.pte": True,
        }


@pytest.mark.parametrize("command", ["explain", "compare"])
def test_a_bad_file_is_a_row_and_sets_the_status(modelwhy, folder, command):
    models = folder("float.pte", "int8.pte")
    (models / "cut.pte").write_bytes((models / "float.pte").read_bytes()[:900])
    (models / "lfs.pte").write_text("version https://git-lfs.github.com/spec/v1\n")
    (models / "gone.pte").symlink_to("nowhere")
    (models / "hollow.mlpackage").mkdir()
    (models / "int8.etdump").write_bytes(b"")
    rows = rows_of(modelwhy.json(command, models, models / "typo.pte", "--no-run", status=2))
    good = [name for name, row in rows.items() if row["error"] is None]
    assert good == ["float.pte", "int8.pte"] and len(rows) == 7
    assert "Git LFS" in rows["lfs.pte"]["error"] and "nowhere" in rows["gone.pte"]["error"]
    text = " ".join(modelwhy(command, models, "--no-run", status=2).stdout.split())
    assert "and 2 more cannot be read." in text and "lfs.pte: is a Git LFS pointer" in text


def test_one_model_or_none(modelwhy, refusal, made, folder, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "holds no .pte, Core ML model or recording" in refusal(tmp_path / "empty")
    report = modelwhy.json(folder("float.pte", "float.etdump"), "--with-text")
    alone = modelwhy.json(made / "float.pte", made / "float.etdump")
    assert report["summary"] == f"float.pte is the only model. {alone['summary']}"
    assert report["rows"][0]["time_ms"] == alone["measurement"]["call_ms"]["median"]
    assert "rows" not in modelwhy.json(made / "fp16.mlpackage") and "rows" not in alone
    assert len(modelwhy.json(made / "fp16.mlpackage", "--table")["rows"]) == 1


def test_inputs_that_fit_only_some(modelwhy, refusal, made):
    models = "pair.pte", "float.pte", "plain-pair.pte"
    report = modelwhy.json(*models, "--inputs", "row.npz", cwd=made)
    rows = rows_of(report)
    assert rows["float.pte"]["difference"]["not_compared"]
    (output,) = rows["plain-pair.pte"]["difference"]["outputs"]
    assert output["method"] == "decoder" and output["max_error"] < 1e-5
    assert [set(one["models"]) for one in report["rankings"]] == [{"pair.pte", "plain-pair.pte"}]
    assert "not all for like work" in report["notes"][-1]
    line = refusal("float.pte", "int8.pte", "--inputs", "row.npz", cwd=made)
    assert "row.npz: has 1 array, but the model takes 2 inputs" in line


def test_the_time_is_that_of_one_workload_for_all(modelwhy, made):
    def rows(*more):
        return modelwhy.json("pair.pte", "plain-pair.pte", *more, "--no-run", cwd=made)["rows"]

    for more, calls in (
        ((), {"decoder": 1, "encoder": 1}),
        (("pair.etdump",), {"decoder": 3, "encoder": 1}),
        (("--calls", "encoder=2,decoder=20"), {"decoder": 20, "encoder": 2}),
    ):
        for row in rows(*more):
            costs = {one["name"]: one["call_ms"] for one in row["explanation"]["methods"]}
            assert row["calls"] == calls
            assert row["time_ms"] == pytest.approx(sum(calls[name] * costs[name] for name in calls))
    assert rows()[0]["memory_bytes"] > 2 * 128 * 128 * 4  # the packed weights of both


def test_check_has_a_verdict_for_each_and_the_worst_status(modelwhy, refusal, folder, tmp_path):
    models, budget = folder("float.pte", "int8.pte"), tmp_path / "budget.toml"
    flags = "--budget", budget
    assert "no such file" in refusal("check", models, *flags)
    assert "--init changes the budget for one model" in refusal("check", models, *flags, "--init")
    modelwhy("check", models / "int8.pte", *flags, "--init")
    report = modelwhy.json("check", models, *flags, "--with-text", status=1)
    assert [row["passed"] for row in report["rows"]] == [False, True] and not report["passed"]
    assert report["summary"] == "int8.pte is within budget. float.pte is over budget."
    assert "OVER" in report["text"]
    shutil.copy(models / "int8.pte", models / "float.pte")
    assert modelwhy.json("check", models, *flags)["passed"]
    (models / "int8.etdump").write_bytes(b"")
    assert rows_of(modelwhy.json("check", models, *flags, status=2))["int8.pte"]["error"]


def test_report_files(modelwhy, refusal, folder):
    models = folder("float.pte", "fp16.mlpackage", **{"=<b>.pte": "int8.pte"})
    flags = [f"--report={models}/table.{ending}" for ending in ("csv", "md", "html")]
    report = modelwhy.json(models, "--no-run", *flags)
    with (models / "table.csv").open() as file:
        lines = {line["name"]: line for line in csv.DictReader(file)}
    assert float(lines["'=<b>.pte"]["time_ms"]) == rows_of(report)["=<b>.pte"]["time_ms"]
    page = (models / "table.html").read_text()
    data = json.loads(page.split('id="data"')[1].partition(">")[2].partition("</script>")[0])
    assert [part["title"] for part in data["parts"]] == list(rows_of(report))
    assert str(models) not in page and "=<b>" not in page
    assert "| CPU estimate |" in (models / "table.md").read_text()
    assert ".html, .md, .csv" in refusal(models, f"--report={models}/table.svg")


@pytest.mark.parametrize("width", [50, 80, 160])
def test_a_terminal_gets_every_column(on_terminal, folder, width):  # noqa: F811
    shown = on_terminal(folder(*VARIANTS), "--no-run", width=width, streams=("stdout",))
    assert widest(shown) <= width and "No room" not in shown
    titles = " ".join(line for line in shown.splitlines() if line.startswith("model  "))
    assert all(title in titles for title in ("size", "memory", "M4 estimate", "needs", "finding"))


def test_an_interrupt_ends_all_threads(modelwhy, vocoder, tmp_path):
    """The line of progress shows that the reading has begun."""
    import pty

    screen, device = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "TMPDIR": str(tmp_path)}
    command = [modelwhy.path, *[vocoder] * 200]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=device, env=environment) as run:
        shown = b""
        while b"Reading the models" not in shown:
            shown += os.read(screen, 4096)
        run.send_signal(signal.SIGINT)
        assert run.communicate()[0] == b""
    for descriptor in (screen, device):
        os.close(descriptor)
    assert run.returncode == -signal.SIGINT and not list(tmp_path.iterdir())


def test_python(modelwhy, made, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))
    models = folder("float.pte", "int8.pte")
    pair = models / "float.pte", models / "int8.pte"
    for result in (
        api.explain(*pair, run=False),
        api.explain(list(pair), run=False),
        api.explain(models, run=False),
        api.compare(models, run=False),
        api.compare(pair, run=False),
    ):
        assert isinstance(result, api.Lineup) and result and result.html
        assert [row.name for row in result.rows] == ["float.pte", "int8.pte"]
        assert result.rows[0].explanation.model.delegates == ["XNNPACK"]
    assert isinstance(api.explain(pair[0], made / "float.etdump"), api.Explanation)
    budget = tmp_path / "budget.toml"
    api.check(pair[1], budget=budget, init=True)
    checked = api.check(models, budget=budget)
    assert not checked and [bool(row.check) for row in checked.rows] == [False, True]
    with pytest.warns(UserWarning, match="missing.pte"):
        assert not api.compare(*pair, models / "missing.pte", run=False)
