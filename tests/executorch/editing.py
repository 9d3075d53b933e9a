"""Edits the tables of a .pte or .ptd as JSON, with flatc."""

import json
import re
import struct
import subprocess
from pathlib import Path

from stock import FLATC, WHEEL

PROGRAM = "schema/program.fbs"
XNNPACK = "backends/xnnpack/serialization/runtime_schema.fbs"
TENSORS = "extension/flat_tensor/serialize/flat_tensor.fbs"


class Schemas:
    """Copies of the wheel's schemas, in which `extend` adds to the end of a type."""

    def __init__(self, folder):
        self.folder = folder
        for name in PROGRAM, XNNPACK, TENSORS, "schema/scalar_type.fbs":
            text = re.sub("//.*", "", (WHEEL / name).read_text())
            (folder / Path(name).name).write_text(text)

    def extend(self, name, addition):
        pattern = rf"((?:table|union|enum) {name}\b[^}}]*)}}"
        for path in self.folder.glob("*.fbs"):
            text, count = re.subn(pattern, rf"\1 {addition} }}", path.read_text())
            if count and "Future" in addition:
                text = text.replace("root_type", "table Future { n: int; }\nroot_type")
            path.write_text(text)

    def edited(self, schema, flatbuffer, edit):
        def flatc(*arguments):
            subprocess.run([FLATC, "--no-warnings", *arguments], cwd=self.folder, check=True)

        schema, text = Path(schema).name, self.folder / "in.json"
        (self.folder / "in.raw").write_bytes(flatbuffer)
        flatc("--json", "--strict-json", "--raw-binary", schema, "--", "in.raw")
        tree = json.loads(re.sub(r": (-?inf)\b", r': "\1"', text.read_text()))
        edit(tree)
        (self.folder / "out.json").write_text(json.dumps(tree))
        flatc("--binary", "-o", "binary", schema, "out.json")
        (result,) = (self.folder / "binary").iterdir()
        contents = result.read_bytes()
        result.unlink()
        return contents

    def program(self, file, edit, more=b""):
        """The .pte with an edited program, and `more` after its segments."""
        (base,) = struct.unpack_from("<Q", file, 24)
        flat, segments = self.edited(PROGRAM, file[:base], edit), file[base:] + more
        size = len(flat) + 32
        base = size + -size % 128
        root = struct.unpack_from("<I", flat)[0] + 32
        header = struct.pack("<I8sIQQQ", root, b"ET12eh00", 32, size, base, len(segments))
        return (header + flat[8:]).ljust(base, b"\0") + segments

    def delegate(self, file, edit):
        """The .pte with an edited graph in its one XNNPACK delegate."""
        start = file.index(b"XH00") - 4
        offset, size = struct.unpack_from("<II", file, start + 10)
        flat = self.edited(XNNPACK, file[start + offset :][:size], edit)
        header = struct.pack("<4x4sHIIIQ2x", b"XH00", 30, 32, len(flat), 32 + len(flat), 0)
        padding = bytes(-len(file) % 128)
        end = len(file + padding) - struct.unpack_from("<Q", file, 24)[0]

        def point_to_it(program):
            method(program)["delegates"][0]["processed"]["index"] = len(program["segments"])
            program["segments"].append({"offset": end, "size": len(header + flat)})

        return self.program(file, point_to_it, padding + header + flat)

    def data(self, file, edit):
        (base,) = struct.unpack_from("<Q", file, 32)
        flat, segments = self.edited(TENSORS, file[:base], edit), file[base:]
        size = len(flat) + 48
        base = size + -size % 128
        root = struct.unpack_from("<I", flat)[0] + 48
        header = struct.pack("<I8sI4Q8x", root, b"FT01FH01", 40, 56, size - 56, base, len(segments))
        return (header + flat[8:]).ljust(base, b"\0") + segments


def method(program):
    return program["execution_plan"][0]
