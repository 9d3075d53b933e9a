"""A function for each command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ._call import Call, File, Source, each
from ._data_files import drafts_of, obstacle, publish
from ._executable import InputError
from ._warden import scratch_folder
from .results import Check, Comparison, Explanation, Kernels, OpListing, Profile, Repair, Size

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .options import (
        CheckOptions,
        CompareOptions,
        ExplainOptions,
        FixOptions,
        OpsOptions,
        ProfileOptions,
        SizeOptions,
    )


def explain(model: Source, *evidence: Source, **options: Unpack[ExplainOptions]) -> Explanation:
    """Says why a model is slow. A .pte without timings is run for a few seconds, or not with
    `run=False`. `inputs` are its example inputs."""
    with Call("explain") as call:
        call.add_file(model)
        call.add_files(evidence, "evidence")
        return call.run(Explanation, **options)


def fix(model: Source, output: File, **options: Unpack[FixOptions]) -> Repair:
    """Writes a faster model with the same outputs, or else a copy.

    `allow` admits lossy rewrites, such as "int8". The .ptd files of a program manager are written
    beside `output`, unless that would replace another model's. Raises CheckFailed, and writes
    nothing, if the outputs would differ.
    """
    embeds = "embed-data" in each(options.get("allow"))
    with Call("fix") as call:
        call.add_file(model)
        files = call.data_files
        problem = next(filter(None, (obstacle(file, Path(output)) for file in files)), None)
        if problem and not (embeds and _can_embed(model, options)):
            raise InputError(problem)
        if problem:
            files, options["force"] = [], True
        # Copied first, so that a full disk cannot leave a new model beside old weights.
        with drafts_of(files, Path(output)) as drafts:
            repair = call.run(Repair, output=output, **options)
            if not (repair.changed and embeds):
                publish(drafts, Path(output))
        return repair


def _can_embed(model: Source, options: FixOptions) -> bool:
    trial: FixOptions = {**options, "force": True, "time": False, "report": []}
    with scratch_folder() as folder:
        return fix(model, folder / "trial.pte", **trial).changed


def profile(model: Source, **options: Unpack[ProfileOptions]) -> Profile:
    """Times the load, the first call and later calls. A Core ML model needs a Mac."""
    with Call("profile") as call:
        call.add_file(model)
        return call.run(Profile, **options)


def compare(before: Source, after: Source, **options: Unpack[CompareOptions]) -> Comparison:
    """Says what differs between two models or two profiles."""
    with Call("compare") as call:
        call.add_file(before, "before")
        call.add_file(after, "after")
        return call.run(Comparison, **options)


def ops(model: Source, *evidence: Source, **options: Unpack[OpsOptions]) -> OpListing:
    """Lists each op: where it runs, at what cost, and why there."""
    with Call("ops") as call:
        call.add_file(model)
        call.add_files(evidence, "evidence")
        return call.run(OpListing, **options)


def size(model: Source, **options: Unpack[SizeOptions]) -> Size:
    """Says where the file's bytes and the memory go."""
    with Call("size") as call:
        call.add_file(model)
        return call.run(Size, **options)


def kernels(*models: Source) -> Kernels:
    """Lists the kernels and backends that a selective build must link to load these programs."""
    with Call("kernels") as call:
        call.add_files(models, "model")
        call.data_files.clear()  # weights need no kernels
        return call.run(Kernels)


def check(model: Source, *evidence: Source, budget: File, **options: Unpack[CheckOptions]) -> Check:
    """Holds a model to a budget. The result is false if the model is over it, and also if the
    timings were too noisy to tell; then it is `undecided`."""
    with Call("check") as call:
        call.add_file(model)
        call.add_files(evidence, "evidence")
        return call.run(Check, budget=budget, **options)
