"""Runs each command that the manual shows, on stand-ins for its files.

One that needs a Mac or a long run is only parsed: it is given no files, and must get as far as
missing one.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from export_cache import code_in, made_once

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]

# What synopses call things.
PLACEHOLDERS = {
    "MODEL": "model.pte",
    "A": "a.pte",
    "B": "b.pte",
    "EVIDENCE": "run.etdump",
    "OUT": "out.pte",
    "FILE": "budget.toml",
    "ID": "constant-work",
    "COMMAND": "explain",
}
# A file's stand-in goes by its name, or else by its extension. stand_ins.py writes the others.
IN_SHARED = {
    "band_part.mlpackage": "coreml/placement-m4/in-context/band_part.mlpackage",
    "in-context-band_part.mil": "coreml/placement-m4/analytics/in-context-band_part.mil",
    "without_compute_plan_2.csv": "coreml/profiles/without_compute_plan_2.csv",
}
IN_REPOSITORY = {
    "any.perf": "tests/stacks/recorded/release.perf",
    "any.svg": "tests/stacks/recorded/py-spy.svg",
    "any.folded": "tests/stacks/recorded/py-spy.folded",
    "any.json": "tests/coreml/saved/mac-profile-0.1.json",
}
OUTPUT_FLAGS = {"-o", "--output", "--report"}
FILE_NAME = re.compile(r".*\.[a-z]+")


def commands_in(text):
    """Lines of code blocks, and spans of code. In a session, lines with no prompt are output."""
    text = re.sub(r"\\\n", " ", text)
    for number, part in enumerate(re.split(r"^```.*$", text, flags=re.MULTILINE)):
        if number % 2 == 0:
            start = r"^ {4,}(?:\$ )?"
            yield from re.findall(r"`(modelwhy\s[^`]+)`", part)
        else:
            start = r"^\$ " if "\n$ " in part else r"^ *(?:-? ?run: )?"
        yield from re.findall(start + r"(?:\S*/)?(modelwhy .*)", part, re.MULTILINE)


def words_of(command):
    """The arguments, with each file under the name of its stand-in."""
    command = re.sub(r"(?<=[A-Z])\\?\|[A-Z]+", "", command)  # the first of alternatives
    words = []
    for typed in shlex.split(re.split(r" [>|&]", command)[0], comments=True)[1:]:
        word = re.sub(r"[\[\]]|\.\.\.", "", typed)
        word = PLACEHOLDERS.get(word, word)
        if words and words[-1] in OUTPUT_FLAGS:
            word = "out" + "".join(s for s in Path(word).suffixes if s != ".fast")
        elif FILE_NAME.fullmatch(word) and word not in IN_SHARED:
            word = "any" + Path(word).suffix
        words.append(word)
    return tuple(words[1:] if words[0] == "explain" and "any.pte" in words else words)


def documented():
    """Each distinct call, and the first place that shows it."""
    calls = {}
    for page in sorted(PAGES):
        for command in commands_in(page.read_text()):
            calls.setdefault(words_of(command), f"{page.name}: {' '.join(command.split())}")
    return calls


def files_in(words):
    return [word for word in words if word.startswith("any.") or word in IN_SHARED]


def needs_a_mac(words):
    has_mac_record = {"any.json", "any.mlperf"} & set(words)
    return "any.mlpackage" in words and (words[0] == "profile" or has_mac_record)


def is_a_long_run(words):
    return words[0] == "profile" and any("," in word for word in words)


def is_a_mention(words):
    """Prose may name a command and some flags, and leave out its files."""
    return not files_in(words) and words[0] not in ("rules", "--version") and "--help" not in words


@pytest.fixture(scope="session")
def written():
    script = Path(__file__).with_name("stand_ins.py")
    return made_once(
        "stand-ins",
        code_in(script),
        lambda folder: subprocess.run([sys.executable, script, folder], check=True),
    )


@pytest.fixture
def parse(refusal, tmp_path):
    def call(words):
        line = refusal(*words, cwd=tmp_path)
        assert re.search(r"any\.\w+: no such file", line, re.IGNORECASE), line

    return call


@pytest.fixture
def run(modelwhy, written, tmp_path, request):
    def source_of(name):
        if name in IN_SHARED:
            return request.getfixturevalue("shared") / IN_SHARED[name]
        return ROOT / IN_REPOSITORY[name] if name in IN_REPOSITORY else written / name

    def call(words):
        for name in set(files_in(words)) - {"any.toml"}:
            is_flexible = name == "any.mlpackage" and "--shape" in words
            source = source_of("flexible.mlpackage" if is_flexible else name)
            assert source.exists(), f"{name} has no stand-in"
            (shutil.copytree if source.is_dir() else shutil.copy)(source, tmp_path / name)
        if "--init" not in words:
            (tmp_path / "any.toml").write_text('[limits]\nmax_file_size = "1 MB"')
        assert modelwhy(*words, cwd=tmp_path).stdout

    return call


CALLS = documented()


@pytest.mark.parametrize("words", CALLS, ids=CALLS.values())
def test_a_documented_command_works(parse, run, words):
    if is_a_mention(words):
        required = {
            "fix": ("-o", "out"),
            "check": ("--budget", "any.toml"),
            "compare": ("any.pte",),
        }
        rest = required.get(words[0], ())
        parse([words[0], "any.pte", *(() if set(rest) & set(words) else rest), *words[1:]])
    elif needs_a_mac(words) or is_a_long_run(words):
        parse(words)
    else:
        run(words)


def test_the_examples_of_the_help_parse(modelwhy, parse):
    for command in re.findall(r"^  (\w+)  ", modelwhy("--help").stdout, re.MULTILINE):
        words = words_of(modelwhy(command, "--help").stdout.partition("Example: ")[2])
        if files_in(words):
            parse(words)
        else:
            modelwhy(*words)


def test_commands_are_found_in_every_form_and_wrong_ones_fail(parse, run):
    page = (
        "modelwhy reads. Use `modelwhy\nsize`.\n\n    modelwhy a.pte --no-runn  # why\n\n"
        "```console\n$ modelwhy ops \\\n b.onnx > c\nmodelwhy 0.1\n```\n"
    )
    mention, misspelt, unknown = map(words_of, commands_in(page))
    assert (mention, misspelt, unknown) == (
        ("size",),
        ("any.pte", "--no-runn"),
        ("ops", "any.onnx"),
    )
    for check, words in ((parse, misspelt), (run, misspelt), (run, unknown)):
        with pytest.raises(AssertionError):
            check(words)
