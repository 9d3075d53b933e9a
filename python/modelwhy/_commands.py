"""A function for each command."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from ._call import Call, File, Source, each
from ._data_files import drafts_of, obstacle, publish
from ._executable import InputError
from ._warden import scratch_folder
from .lineup import Lineup
from .results import (
    Bisection,
    Check,
    Comparison,
    DeviceCheck,
    Explanation,
    Kernels,
    OpListing,
    Profile,
    Repair,
    Result,
    Size,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .options import (
        BisectOptions,
        CheckOptions,
        CompareOptions,
        DeviceOptions,
        ExplainOptions,
        FixOptions,
        OpsOptions,
        ProfileOptions,
        SizeOptions,
    )

    # Not a Sequence, which a string is too. A list is invariant, so its items are left open.
    Several = list[Any] | tuple[Source, ...]


def _one_or_table(
    command: str, kind: type[Result], first: Any, more: Sequence[Source], options: Any
) -> Any:
    """A list always gives the table. Otherwise the executable tells models from evidence."""
    with Call(command) as call:
        if isinstance(first, list | tuple):
            call.add_files([*first, *more], "model")
            return call.run(Lineup, table=True, **options)
        call.add_file(first, "before" if command == "compare" else "model")
        for number, source in enumerate(more, 1):
            is_model = hasattr(source, "write_to_file") or hasattr(source, "get_spec")
            name = f"model{number + 1}" if is_model else f"evidence{number}"
            call.add_file(source, "after" if command == "compare" and number == 1 else name)
        result = call.run(kind, **options)
    if "rankings" not in result:
        return result
    table = Lineup(result.json)
    table.text, table.html, table._mode = result.text, result.html, result._mode
    return table


@overload
def explain(model: Source, *evidence: Source, **options: Unpack[ExplainOptions]) -> Explanation: ...
@overload
def explain(model: Several, **options: Unpack[ExplainOptions]) -> Lineup: ...
def explain(
    model: Source | Several, *evidence: Source, **options: Unpack[ExplainOptions]
) -> Explanation | Lineup:
    """Says why a model is slow. A .pte without timings is run for a few seconds, or not with
    `run=False`. `inputs` are its example inputs.

    Several models or a folder give a Lineup. Pass them as a list for a type checker to know it.
    """
    result: Explanation | Lineup = _one_or_table("explain", Explanation, model, evidence, options)
    return result


def fix(model: Source, output: File, **options: Unpack[FixOptions]) -> Repair:
    """Writes a faster model with the same outputs, or else a copy.

    `allow` admits lossy rewrites, such as "int8". The .ptd files of a program manager are written
    beside `output`, unless that would replace another model's. Raises CheckFailed, and writes
    nothing, if the outputs would differ or no file is within `max_memory`.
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


@overload
def profile(model: Source, **options: Unpack[ProfileOptions]) -> Profile: ...
@overload
def profile(**options: Unpack[ProfileOptions]) -> DeviceCheck: ...
def profile(
    model: Source | None = None, **options: Unpack[ProfileOptions]
) -> Profile | DeviceCheck:
    """Times the load, the first call and later calls. A Core ML model needs a Mac, which `on` can
    name. With `save_target`, the model may be left out."""
    with Call("profile") as call:
        if model is None:
            return call.run(DeviceCheck, **options)
        call.add_file(model)
        return call.run(Profile, **options)


def device(address: str, **options: Unpack[DeviceOptions]) -> DeviceCheck:
    """Names a device's chip. `test=True` holds its outputs to this machine's, and the result is
    false if they differ. `clear=True` removes what is kept on it."""
    with Call("device") as call:
        call.add_word(address)
        return call.run(DeviceCheck, **options)


@overload
def compare(before: Source, after: Source, **options: Unpack[CompareOptions]) -> Comparison: ...
@overload
def compare(before: Source | Several, **options: Unpack[CompareOptions]) -> Lineup: ...
@overload
def compare(
    before: Source,
    after: Source,
    third: Source,
    /,
    *more: Source,
    **options: Unpack[CompareOptions],
) -> Lineup: ...
def compare(
    before: Source | Several, after: Source | None = None, *more: Source, **options: Any
) -> Comparison | Lineup:
    """Says what differs between two models or profiles. More, a list or a folder give a Lineup."""
    others = more if after is None else (after, *more)
    result: Comparison | Lineup = _one_or_table("compare", Comparison, before, others, options)
    return result


def ops(model: Source, *evidence: Source, **options: Unpack[OpsOptions]) -> OpListing:
    """Lists each op: where it runs, at what cost, and why there."""
    with Call("ops") as call:
        call.add_file(model)
        call.add_files(evidence, "evidence")
        return call.run(OpListing, **options)


def bisect(model: Source, output: File, **options: Unpack[BisectOptions]) -> Bisection:
    """Finds the fewest ops that hang or fail, and writes them to `output` as a small model."""
    with Call("bisect") as call:
        call.add_file(model)
        return call.run(Bisection, output=output, **options)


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


@overload
def check(
    model: Source, *evidence: Source, budget: File, **options: Unpack[CheckOptions]
) -> Check: ...
@overload
def check(model: Several, *, budget: File, **options: Unpack[CheckOptions]) -> Lineup: ...
def check(
    model: Source | Several, *evidence: Source, budget: File, **options: Unpack[CheckOptions]
) -> Check | Lineup:
    """Holds a model to a budget. The result is false if the model is over it, and also if the
    timings were too noisy to tell; then it is `undecided`. Several models or a folder give a
    Lineup, which is true only if each is within it."""
    result: Check | Lineup = _one_or_table(
        "check", Check, model, evidence, {"budget": budget, **options}
    )
    return result
