"""Follows each page of the manual as a reader would, and holds what it shows to the real output."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from export_cache import ROOT
from markdown_it import MarkdownIt
from rigs import Board, Phone

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BENCHMARKS = ROOT / "docs/benchmarks.md"
# tests/install runs the first, CI is the last, and `tests/builds/bare` runs both scripts.
RUN_ELSEWHERE = re.compile(r"pip install (modelwhy(_devices)?-\*\.whl|\.)|scripts/(demo|test)$")
# The files that the manual takes for the reader's own.
OWN_FILES = {
    "model.pte": "examples/vocoder.pte",
    "app.perf": "tests/stacks/recorded/release.perf",
    "debug.perf": "tests/stacks/recorded/debug.perf",
}
OWN_MODEL = """import torch
model = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
inputs = (torch.randn(1, 128, 64),)
"""
PLACEHOLDERS = {
    "MODEL": "vocoder.pte",
    "OTHER": "model.pte",
    "EVIDENCE": "vocoder.etdump",
    "OUT": "out.pte",
    "FILE": "inline.toml",
    "ID": "constant-work",
    "SHELL": "bash",
    "DEVICE": "adb://",
}
FIGURE = re.compile(r"\d[\d.]*(e[-+]\d+)?( ?(ms|s|[kMG]?B|threads?)\b|[kMGT]\b)?")


def without_figures(text):
    return FIGURE.sub("0", " ".join(text.split()))


def assert_shows(shown, real):
    """`[...]` stands for anything."""
    pieces = (re.escape(without_figures(piece)) for piece in shown.split("[...]"))
    assert re.fullmatch(".*".join(pieces), without_figures(real)), f"{shown}\nis not\n{real}"


def steps_in(text):
    """(language, code, the output shown or None), in the page's order."""
    for token in MarkdownIt().parse(text):
        assert token.type != "code_block", "an indented block would not be run"
        if token.info == "console":
            for step in re.split(r"^\$ ", token.content, flags=re.MULTILINE)[1:]:
                yield "sh", *step.split("\n", 1)
        elif token.info == "sh":
            yield from (("sh", line, None) for line in token.content.splitlines())
        elif token.info == "python":
            yield "python", token.content, None
        elif token.info == "yaml":
            for line in re.findall(r"run: (modelwhy .*)", token.content):
                yield "sh", f"cp vocoder.fast.pte model.pte && {line} && test -s report.md", None
        for span in token.children or []:
            if span.type == "code_inline" and span.content.startswith("modelwhy "):
                words = re.sub(r"[\[\]]|\.\.\.", "", span.content).split()
                line = " ".join(PLACEHOLDERS.get(word, word) for word in words)
                yield "sh", line + (" --help" if len(words) == 2 else ""), None


@pytest.fixture
def follow(modelwhy, tmp_path):
    folder, programs = tmp_path / "reader", tmp_path / "bin"
    shutil.copytree(ROOT / "examples", folder)
    for name, source in OWN_FILES.items():
        shutil.copy(ROOT / source, folder / name)
    (folder / "inline.toml").write_text('limits.max_file_size = "1 MB"')
    programs.mkdir()
    (programs / "modelwhy").symlink_to(modelwhy.path)

    servers = contextlib.ExitStack()

    @functools.cache
    def mac():
        from mac_stand_in import Mac

        stand_in = Mac(modelwhy, tmp_path / "mac")
        stand_in.prepare(folder / "upscaler.mlpackage")
        return stand_in.env

    @functools.cache
    def device(scheme):
        (tmp_path / scheme).mkdir()
        if scheme == "adb":
            facts = {f"/sys/devices/system/cpu/{name}": "0-1" for name in ("possible", "present")}
            rig = Phone(tmp_path / scheme, {}, Path("/proc/cpuinfo").read_text(), facts, "x86_64")
        else:
            variables = {name: mac()[name] for name in ("MODELWHY_PYTHON", "PYTHONPATH", "PATH")}
            rig = Board(tmp_path / scheme, variables=variables)
        return servers.enter_context(rig).env

    def environment_for(code):
        env = os.environ | {"MODELWHY": str(modelwhy.path), "PYTHONPATH": str(ROOT / "python")}
        if scheme := re.search(r"(adb|ssh)://", code):
            env = device(scheme[1])
        elif re.search(r"profile \S+\.mlpackage", code):
            env = mac()
        return env | {"PATH": f"{programs}:{env['PATH']}"}

    def run(text):
        for language, code, shown in steps_in(text):
            if RUN_ELSEWHERE.match(code):
                continue
            is_python = language == "python"
            command = (
                [sys.executable, "-c", OWN_MODEL + code] if is_python else ["bash", "-ec", code]
            )
            result = subprocess.run(
                command, cwd=folder, env=environment_for(code), capture_output=True, text=True
            )
            assert result.returncode == 0, code + "\n" + result.stdout + result.stderr
            if shown is not None:
                assert_shows(shown, result.stdout)

    with servers:
        yield run


@pytest.mark.parametrize("page", [p for p in PAGES if p != BENCHMARKS], ids=lambda page: page.name)
def test_a_page_can_be_followed(follow, page):
    follow(page.read_text())


@pytest.mark.parametrize(
    "page",
    [
        "Use `modelwhy size MODEL --no-runn`.",
        "```sh\nmodelwhy missing.pte\n```",
        "```console\n$ modelwhy vocoder.pte --no-run\n[...]\n1. split-graph [...]\n```",
        "```console\n$ modelwhy kernels vocoder.pte\nvocoder.pte: 3 operators to select\n```",
    ],
)
def test_a_wrong_page_is_caught(follow, page):
    with pytest.raises(AssertionError):
        follow(page)


BENCHMARK_COMMANDS = [code for _, code, _ in steps_in(BENCHMARKS.read_text())]


@pytest.mark.long
@pytest.mark.parametrize("command", BENCHMARK_COMMANDS)
def test_a_benchmark_runs(shared, tmp_path, command):
    subprocess.run(
        [
            "uv",
            "pip",
            "install",
            "-q",
            "--python",
            sys.executable,
            "-r",
            ROOT / "benchmarks/requirements.txt",
        ],
        check=True,
    )
    env = {"MODELWHY_SHARED": str(shared)}
    with Board(tmp_path) as board:
        command = command.replace("ssh://localhost", board.address)
        subprocess.run(["bash", "-ec", command], cwd=ROOT, env=board.env | env, check=True)


def test_each_benchmark_is_a_script_of_the_repository():
    scripts = re.findall(r"benchmarks/\w+\.py", " ".join(BENCHMARK_COMMANDS))
    assert scripts and [name for name in scripts if not (ROOT / name).exists()] == []


def test_the_examples_of_the_help_work(modelwhy, follow):
    commands = re.findall(r"^  (\w+)  ", modelwhy("--help").stdout, re.MULTILINE)
    examples = "".join(
        modelwhy(name, "--help").stdout.partition("Example: ")[2] for name in commands
    )
    examples = re.sub(r"\w+\.mlpackage", "upscaler.mlpackage", examples)
    examples = re.sub(r"(?<= )\w+\.pte", "model.pte", examples).replace(
        "budget.toml", "inline.toml"
    )
    assert examples.count("\n") == len(commands)
    follow(f"```sh\n{examples}```")


def test_the_generated_parts_are_current(modelwhy):
    subprocess.run(
        [sys.executable, ROOT / "scripts/manual.py", modelwhy.path, "--check"], check=True
    )


def test_the_site_builds_with_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)


@pytest.mark.parametrize("page", sorted(ROOT.glob("*.md")), ids=lambda page: page.name)
def test_links_outside_the_site_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
        path = ROOT / (target or page)
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in ["-".join(re.findall(r"[\w-]+", title.lower())) for title in titles]


def test_the_manual_stays_short():
    assert sum(len(Path(page).read_text().split()) for page in PAGES) < 22_000
