"""One call of the executable: Python objects become files and flags, and its JSON a result."""

import json
import os
import re
import shutil
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ._executable import CheckFailed, Error, InputError, execute
from ._metric import serving
from ._warden import scratch_folder
from .results import Result


class ProgramManager(Protocol):
    """What ExecuTorch's `to_executorch()` returns."""

    def write_to_file(self, file: Any, /) -> None: ...
    def write_tensor_data_to_file(self, folder: Any, /) -> None: ...


class CoreMLModel(Protocol):
    """An `MLModel` of coremltools."""

    def get_spec(self) -> Any: ...
    def save(self, path: str, /) -> None: ...


class Samples(list[Any]):
    """The inputs of many calls, each as `inputs` takes one. They may differ in size."""


File = str | os.PathLike[str]
Files = File | Sequence[File]
Source = File | bytes | bytearray | memoryview | ProgramManager | CoreMLModel | Result
Sources = Source | Sequence[Source]

ResultType = TypeVar("ResultType", bound=Result)


def each(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def flags_for(**options: object) -> list[str]:
    """True is a switch, a list repeats its flag, and None and False are left out."""
    flags = []
    for name, values in options.items():
        flag = "--" + name.replace("_", "-")
        for value in each(values):
            if value is not False:
                text = os.fspath(value) if isinstance(value, os.PathLike) else value
                flags.append(flag if value is True else f"{flag}={text}")
    return flags


def arrays_in(inputs: Any, name: str | None = None) -> Iterator[tuple[str | None, Any]]:
    """Flattens containers in order, as `torch.export` does."""
    if isinstance(inputs, Mapping):
        for key, value in inputs.items():
            yield from arrays_in(value, str(key))
    elif isinstance(inputs, list | tuple):
        for value in inputs:
            yield from arrays_in(value)
    else:
        yield name, inputs.detach().cpu().numpy() if hasattr(inputs, "detach") else inputs


def shapes_in(shapes: Mapping[Any, Any], prefix: str = "") -> Iterator[str]:
    """A mapping inside it is of one method."""
    for name, shape in shapes.items():
        if isinstance(shape, Mapping):
            yield from shapes_in(shape, f"{name}:")
        else:
            yield f"{prefix}{name}={'x'.join(map(str, shape))}"


def methods_of(paths: Sequence[str]) -> list[str]:
    """Those of the first model among the files."""
    for path in paths:
        _, output, _ = execute(["size", path, "--no-run", "--json"])
        if output:
            model = json.loads(output)["model"]
            return [model["method"], *model["methods"]]
    return []


def restore_links(package: Path, copy: Path) -> None:
    """coremltools copies what any link leads to. The executable knows which ones to follow."""
    for link in package.rglob("*"):
        target, place = link.resolve(), copy / link.relative_to(package)
        if not link.is_symlink() or target.is_relative_to(package.resolve()):
            continue
        if place.suffix == ".mlmodel" or any(place.glob("**/model.mlmodel")):
            continue  # saved anew, as it may have been edited
        if place.is_dir():
            shutil.rmtree(place)
        place.unlink(missing_ok=True)
        place.symlink_to(target)


class Call:
    """A context, since what is not a file yet is written to a folder that ends with it."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._files: list[str] = []
        self._given: list[Path] = []
        self._scratch = ExitStack()
        self._folder = self._scratch.enter_context(scratch_folder())
        self.data_files: list[Path] = []  # the .ptd files of program managers

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.close()

    def add_file(self, source: Source, name: str = "model") -> None:
        self.add_word(self._path_of(source, name))

    def add_word(self, word: str) -> None:
        self._files.append(os.path.join(".", word) if word.startswith("-") else word)

    def add_files(self, sources: Sources, name: str) -> None:
        for number, source in enumerate(each(sources), 1):
            self.add_file(source, f"{name}{number}")

    def run(self, kind: type[ResultType], /, **options: Any) -> ResultType:
        page = self._folder / "report.html" if kind.has_page else None
        reports = flags_for(report=options.pop("report", None)) + flags_for(report=page)
        data = enumerate(each(options.pop("data", None)), 1)
        calls = options.pop("calls", None)
        flags = flags_for(
            data=[*self.data_files, *(self._path_of(one, f"data{i}") for i, one in data)],
            shape=list(shapes_in(options.pop("shapes", None) or {})),
            max_shape=list(shapes_in(options.pop("max_shapes", None) or {})),
            calls=[f"{name}={n}" for name, n in calls.items()]
            if isinstance(calls, Mapping)
            else calls,
            inputs=self._inputs_flags(options.pop("inputs", None)),
            no_run=not options.pop("run", True),
            no_time=not options.pop("time", True),
        )
        for name in ("tolerance", "pin"):
            if isinstance(options.get(name), Mapping):
                options[name] = [f"{key}={value}" for key, value in options[name].items()]
        with serving(options.pop("metric", None)) as descriptor:
            flags += flags_for(**options, metric_socket=descriptor)
            status, *streams = execute(
                [self._command, *self._files, *flags, "--json", "--with-text", *reports], descriptor
            )
        output, errors = map(self._without_folder, streams)
        messages = [line.removeprefix("modelwhy: ") for line in errors.split("\n") if line]
        if not output:
            error = {1: CheckFailed, 2: InputError}.get(status, Error)
            raise error("\n".join(messages) or f"the executable ended with status {status}")
        for message in messages:
            warnings.warn(message, stacklevel=3)
        fields = json.loads(output)
        text = fields.pop("text")
        result = kind(fields)
        result.text = text
        if page:
            result.html = self._without_folder(page.read_text(encoding="utf-8"))
            is_private = not page.stat().st_mode & 0o004  # as the executable found the inputs
        else:
            is_private = any(not path.stat().st_mode & 0o004 for path in self._given)
        if is_private:
            result._mode = 0o600
        return result

    def _without_folder(self, text: str) -> str:
        """A report may have put a ~ for the start of it."""
        text = text.replace(f"{self._folder}{os.sep}", "")
        return re.sub(rf'~[^~"\n]*?/{self._folder.name}/', "", text)

    def _inputs_flags(self, inputs: object) -> list[str]:
        if inputs is None:
            return []
        if not isinstance(inputs, Mapping) or not self._is_by_method(inputs):
            return [self._inputs_file(inputs, "inputs")]
        return [
            f"{method}={self._inputs_file(own, f'inputs{number}')}"
            for number, (method, own) in enumerate(inputs.items(), 1)
        ]

    def _is_by_method(self, inputs: Mapping[Any, Any]) -> bool:
        """Otherwise its keys are the names of inputs. Only the model can tell."""
        if any(isinstance(own, str | os.PathLike) for own in inputs.values()):
            return True
        methods = methods_of(self._files)
        return bool(inputs) and all(key in methods for key in inputs)

    def _inputs_file(self, inputs: object, stem: str) -> str:
        if isinstance(inputs, str | os.PathLike):
            return os.fsdecode(inputs)
        if isinstance(inputs, Samples):
            (self._folder / stem).mkdir()
            for number, call in enumerate(inputs):
                self._inputs_file(call, f"{stem}/{number}")
            return str(self._folder / stem)
        import numpy as np

        path = self._folder / f"{stem}.npz"
        arrays = list(arrays_in(inputs))
        uses = Counter(name for name, _ in arrays)
        with zipfile.ZipFile(path, "w") as archive:
            for position, (name, value) in enumerate(arrays):
                array = np.asarray(value)
                if array.dtype.kind not in "biufc":
                    raise TypeError(
                        f"input {position} is a {type(value).__name__}, not an array or a number"
                    )
                key = name if name and uses[name] == 1 else f"arr_{position}"  # as numpy.savez
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
        return str(path)

    def _path_of(self, source: Any, name: str) -> str:
        if isinstance(source, str | os.PathLike):
            self._given.append(Path(source))
            return os.fspath(source)
        path = self._folder / name
        if isinstance(source, bytes | bytearray | memoryview):
            path.write_bytes(source)
        elif isinstance(source, Result):
            path = path.with_suffix(".json")
            source.save(path)
        elif hasattr(source, "write_tensor_data_to_file"):
            path = path.with_suffix(".pte")
            self._write_program(source, path)
        elif hasattr(source, "get_spec"):
            path = path.with_suffix(".mlpackage" if source.is_package else ".mlmodel")
            source.save(str(path))
            if source.is_package:
                restore_links(Path(source.package_path), path)
        else:
            raise TypeError(
                f"cannot read a {type(source).__name__}; give a path, bytes, the result of "
                "to_executorch(), or a coremltools MLModel"
            )
        return str(path)

    def _write_program(self, program: ProgramManager, path: Path) -> None:
        with path.open("wb") as file:
            program.write_to_file(file)
        folder = path.with_suffix(".data")
        folder.mkdir()
        program.write_tensor_data_to_file(str(folder))
        self.data_files += sorted(folder.iterdir())
