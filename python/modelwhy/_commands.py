"""A function for each command. A keyword has the meaning of the flag with its name."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ._call import Call, File, Files, Shapes, Source, Sources, each
from .results import Comparison, Explanation, Kernels, OpListing, Profile, Repair, Size

ComputeUnits = Literal["all", "cpu-ane", "cpu-gpu", "cpu"]


def explain(
    model: Source,
    *evidence: Source,
    inputs: object = None,
    shapes: Shapes | None = None,
    data: Sources = (),
    method: str | None = None,
    run: bool = True,
    threads: int | None = None,
    timeout: float | None = None,
    compute_units: ComputeUnits | None = None,
    report: Files = (),
) -> Explanation:
    """Says why a model is slow. A .pte is run for a few seconds, unless `run` is false."""
    with Call("explain") as call:
        call.add_file(model)
        call.add_files(evidence, "evidence")
        call.add_data(data)
        call.add_inputs(inputs)
        call.add_shapes(shapes)
        call.add_flags(method=method, no_run=not run, threads=threads, timeout=timeout)
        call.add_flags(compute_units=compute_units)
        return call.run(Explanation, report)


def fix(
    model: Source,
    output: File,
    *,
    inputs: object = None,
    shapes: Shapes | None = None,
    data: Sources = (),
    method: str | None = None,
    allow: str | Sequence[str] = (),
    skip: str | Sequence[str] = (),
    runtime: str | None = None,
    tolerance: float | None = None,
    time: bool = True,
    force: bool = False,
    threads: int | None = None,
    timeout: float | None = None,
) -> Repair:
    """Writes a faster model with the same outputs, or else a copy.

    The .ptd files of a program manager are written beside `output`. Raises CheckFailed, and writes
    nothing, if the outputs would differ.
    """
    with Call("fix") as call:
        call.add_file(model)
        call.add_data(data)
        call.add_inputs(inputs)
        call.add_shapes(shapes)
        call.add_flags(output=output, method=method, allow=allow, skip=skip, runtime=runtime)
        call.add_flags(tolerance=tolerance, no_time=not time, force=force)
        call.add_flags(threads=threads, timeout=timeout)
        repair = call.run(Repair)
        if not (repair.changed and "embed-data" in each(allow)):
            for file in call.data_files:
                shutil.move(file, Path(output).with_name(file.name))
        return repair


def profile(
    model: Source,
    *,
    inputs: object = None,
    shapes: Shapes | None = None,
    data: Sources = (),
    method: str | None = None,
    threads: int | None = None,
    timeout: float | None = None,
    compute_units: ComputeUnits | None = None,
    report: Files = (),
) -> Profile:
    """Times the load, the first call and later calls. A Core ML model needs a Mac."""
    with Call("profile") as call:
        call.add_file(model)
        call.add_data(data)
        call.add_inputs(inputs)
        call.add_shapes(shapes)
        call.add_flags(method=method, threads=threads, timeout=timeout, compute_units=compute_units)
        return call.run(Profile, report)


def compare(
    before: Source,
    after: Source,
    *,
    shapes: Shapes | None = None,
    data: Sources = (),
    method: str | None = None,
    compute_units: ComputeUnits | None = None,
    report: Files = (),
) -> Comparison:
    """Says what differs between two models or two profiles."""
    with Call("compare") as call:
        call.add_file(before, "before")
        call.add_file(after, "after")
        call.add_data(data)
        call.add_shapes(shapes)
        call.add_flags(method=method, compute_units=compute_units)
        return call.run(Comparison, report)


def ops(
    model: Source,
    *evidence: Source,
    by: Literal["type", "device"] | None = None,
    shapes: Shapes | None = None,
    data: Sources = (),
    method: str | None = None,
    compute_units: ComputeUnits | None = None,
    report: Files = (),
) -> OpListing:
    """Lists each op: where it runs, at what cost, and why there."""
    with Call("ops") as call:
        call.add_file(model)
        call.add_files(evidence, "evidence")
        call.add_data(data)
        call.add_shapes(shapes)
        call.add_flags(by=by, method=method, compute_units=compute_units)
        return call.run(OpListing, report)


def size(
    model: Source,
    *,
    inputs: object = None,
    shapes: Shapes | None = None,
    data: Sources = (),
    method: str | None = None,
    run: bool = True,
    threads: int | None = None,
    timeout: float | None = None,
) -> Size:
    """Says where the file's bytes and the memory go."""
    with Call("size") as call:
        call.add_file(model)
        call.add_data(data)
        call.add_inputs(inputs)
        call.add_shapes(shapes)
        call.add_flags(method=method, no_run=not run, threads=threads, timeout=timeout)
        return call.run(Size)


def kernels(*models: Source) -> Kernels:
    """Lists the kernels and backends that a selective build must link to load these programs."""
    with Call("kernels") as call:
        call.add_files(models, "model")
        return call.run(Kernels)
