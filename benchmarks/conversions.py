"""Keeps each model's conversions for the peers in the cache, and why those that failed did.

A conversion is made again when its converter's code, its recipe or a package's version changes. To
try a failed one again, delete the folder of its `failure.txt`; `log.txt` there has the whole story.
"""

import re
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import converters
import litert_environment
from export_cache import code_of, made_once
from suites import code_behind

LIMIT_SECONDS = 240
TIMED_OUT = 124  # the status of `timeout`
SCRIPT = converters.__file__


class Unavailable(Exception):
    """Says why a runtime has no time for a model."""


@dataclass(frozen=True)
class Converter:
    function: Callable[[str, Path], None]
    packages: tuple[str, ...] = ()
    in_litert_environment: bool = False


ONNX = Converter(converters.onnx, ("onnx", "onnxscript"))
OPENVINO_IR = Converter(converters.openvino_ir, ("openvino",))
LITERT = Converter(converters.litert, in_litert_environment=True)
LITERT_LIGHTWEIGHT = Converter(converters.litert_lightweight, in_litert_environment=True)
NCNN = Converter(converters.ncnn, ("pnnx",))
NCNN_FIXED_MASK = Converter(converters.ncnn_fixed_mask, ("pnnx",))


def one_line(message: str) -> str:
    """Short, and without folders, since it goes into the results."""
    return " ".join(re.sub(r"(?<![\w.])/(?:[\w.+-]+/)+", "", message).split())[:300]


def last_error_in(log: str) -> str:
    lines = re.sub(r"\x1b\[[\d;]*m", "", log).strip().splitlines() or [""]
    errors = [line for line in lines if re.match(r"[\w.]*(Error|Exception|Failure)\w*: ", line)]
    return one_line((errors or lines)[-1])


def failure_of(command: list[str], log: Path, seconds: int) -> str | None:
    """`timeout` also ends pnnx, which is a process of its own, and does so if we are gone."""
    with log.open("w") as file:
        status = subprocess.call(["timeout", str(seconds), *command], stdout=file, stderr=file)
    if status == TIMED_OUT:
        return f"not converted within {seconds} s"
    if status < 0:
        ending = f"the converter ended with {signal.Signals(-status).name}"
        if -status in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            raise Unavailable(ending)  # not the model's fault, so it is not kept
        return ending
    return f"not converted: {last_error_in(log.read_text(errors='replace'))}" if status else None


def converted(name: str, converter: Converter) -> Path:
    """The folder of the converted model."""
    kind = converter.function.__name__

    def write(folder: Path) -> None:
        python = litert_environment.python() if converter.in_litert_environment else sys.executable
        print(f"Converting {name}: {kind}", file=sys.stderr, flush=True)
        command = [str(python), SCRIPT, kind, name, str(folder)]
        if failure := failure_of(command, folder / "log.txt", LIMIT_SECONDS):
            (folder / "failure.txt").write_text(failure)

    versions = [metadata.version(package) for package in converter.packages]
    if converter.in_litert_environment:
        versions.append(litert_environment.pins())
    recipe = "\n".join([code_of(converter.function), code_behind(name), *versions])
    folder = made_once(f"peers/{name}/{kind}", recipe, write)
    if (folder / "failure.txt").exists():
        raise Unavailable((folder / "failure.txt").read_text())
    return folder


def reference_for(name: str) -> Path:
    """The folder that converters.reference fills. A failure here is a fault, and is not kept."""

    def write(folder: Path) -> None:
        print(f"Running {name} in PyTorch", file=sys.stderr, flush=True)
        subprocess.run([sys.executable, SCRIPT, "reference", name, folder], check=True, stdout=2)

    recipe = code_of(converters.reference) + code_behind(name)
    return made_once(f"peers/{name}/reference", recipe, write)
