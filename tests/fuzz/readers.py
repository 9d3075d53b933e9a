"""What the fuzzer gives to each reader, and the commands that it calls."""

from dataclasses import dataclass

STATIC = "explain {} --no-run;explain {} --no-run --json;ops {} --by module;ops {} --json"
MODEL = STATIC + ";size {} --no-run;explain {} --no-run --report given/out.html"
REPAIR = ";fix {} -o given/out --no-time"


@dataclass(frozen=True)
class Reader:
    files: str  # that make up an input. A seed's others are found as they lie beside the first
    argument: str
    calls: str
    seeds: str  # patterns of the first file, among those that the tests read and write


def single(name, calls, seeds):
    return Reader(name, f"given/{name}", calls, seeds)


PACKAGE = "m.mlpackage/Data/com.apple.CoreML"
READERS = {
    "pte": single("m.pte", MODEL + ";kernels {}" + REPAIR + " --skip constants", "*.pte"),
    "ptd": Reader("m.ptd m.pte", "given/m.pte --data given/m.ptd", MODEL, "*.ptd"),
    "package": Reader(
        f"{PACKAGE}/model.mlmodel {PACKAGE}/weights/weight.bin m.mlpackage/Manifest.json",
        "given/m.mlpackage",
        MODEL + REPAIR + " --allow fp16",
        "com.apple.CoreML/model.mlmodel",
    ),
    "compiled": Reader(
        "m.mlmodelc/model.mil m.mlmodelc/metadata.json m.mlmodelc/coremldata.bin",
        "given/m.mlmodelc",
        MODEL,
        "model.mil",
    ),
    "espresso": Reader(
        "m.mlmodelc/model.espresso.net m.mlmodelc/model.espresso.shape",
        "given/m.mlmodelc",
        MODEL,
        "model.espresso.net",
    ),
    "zip": single("m.zip", MODEL, "*.zip *.etrecord"),
    "etdump": Reader(
        "m.etdump m.pte",
        "given/m.etdump",
        STATIC + ";explain {} given/m.pte --wall 1s;ops {} --report given/out.trace.json",
        "*.etdump",
    ),
    "tables": single("m.txt", STATIC, "*.csv *.tsv *.txt *.log"),
    "json": single("m.json", STATIC + ";compare {} {} --no-run", "*.json"),
    "stacks": single(
        "m.folded", "explain {};ops {} --json --report given/out.svg", "*.folded *.perf *.svg"
    ),
    "budget": single("m.toml", "check given/fixed.pte --budget {} --no-run", "*.toml"),
    "npz": single("m.npz", "explain given/fixed.pte --inputs {}", "*.npz"),
}
