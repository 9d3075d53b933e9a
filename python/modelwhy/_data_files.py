"""Puts the .ptd files of a program beside its repaired model, and harms no other model."""

import filecmp
import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ._call import Call
from ._executable import InputError
from ._warden import scratch_folder
from .results import Size


def uses(model: Path, data: Path) -> bool:
    """Whether the model lacks fewer weights once it is given this file."""

    def remarks(*given: Path) -> list[str]:
        with Call("size") as call, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            call.add_file(model)
            return call.run(Size, data=given, run=False).model.remarks

    try:
        return remarks() != remarks(data)
    except InputError:
        return False


def obstacle(file: Path, output: Path) -> str | None:
    """Why `file` may not go beside `output`. Only the output's own old weights are replaced."""
    place = output.with_name(file.name)
    if os.path.realpath(place) == os.path.realpath(output):
        return f"{output}: is the name of the program's weights; name another output"
    if not place.exists() or (place.is_file() and filecmp.cmp(file, place, shallow=False)):
        return None
    folders = {output.parent, place.resolve().parent}
    models = sorted(model for folder in folders for model in folder.glob("*.pte"))
    others = (model for model in models if model.resolve() != output.resolve())
    user = next((model for model in others if uses(model, place)), None)
    if user is None and uses(output, place):
        return None
    owner = f"the weights of {user.name}" if user else f"what {output.name} does not use"
    return (
        f"{place}: holds {owner}, and would be replaced; write to another folder, or export the "
        "weights under another name"
    )


@contextmanager
def drafts_of(files: Sequence[Path], output: Path) -> Iterator[dict[Path, Path]]:
    """Whole copies, each on the disk of its place. A link there stays one."""
    with ExitStack() as stack:
        drafts = {}
        for file in files:
            place = Path(os.path.realpath(output.with_name(file.name)))
            try:
                draft = stack.enter_context(scratch_folder(place.parent)) / file.name
                shutil.copyfile(file, draft)
                with draft.open("rb") as copy:
                    os.fsync(copy.fileno())
            except OSError as error:
                raise InputError(f"{place}: cannot be written: {error.strerror}") from None
            drafts[place] = draft
        yield drafts


def publish(drafts: dict[Path, Path], output: Path) -> None:
    """The weights become no more readable than the model, or than the file that they replace."""
    for place, draft in drafts.items():
        mode = draft.stat().st_mode
        for bound in (output, place):
            if bound.exists():
                facts = bound.stat()
                mode &= facts.st_mode | 0o700
                if facts.st_gid != draft.stat().st_gid and not facts.st_mode & 0o004:
                    mode &= 0o700
        draft.chmod(mode & 0o777)
        draft.replace(place)
