"""Runs modelwhy as if on a Mac, against the stand-in for coremltools in mac/."""

import json
import os
import sys
from pathlib import Path

import coremltools as ct

MAC = Path(__file__).with_name("mac")


def structure_of(spec):
    if spec.HasField("mlProgram"):
        return {
            "functions": {
                name: [
                    [op.type, [output.name for output in op.outputs]]
                    for op in function.block_specializations[function.opset].operations
                ]
                for name, function in spec.mlProgram.functions.items()
            }
        }
    if spec.HasField("pipeline"):
        return {"stages": [structure_of(stage) for stage in spec.pipeline.models]}
    return {"layers": [layer.name for layer in spec.neuralNetwork.layers]}


class Mac:
    def __init__(self, modelwhy, folder):
        self.modelwhy, self.folder = modelwhy, folder
        self.stage, self.private = folder / "stage", folder / "home/Library/Caches/python/earlier"
        for made in folder / "tmp", self.stage, self.private.parent:
            made.mkdir(parents=True)
        self.private.touch()
        self.env = os.environ | {
            "MODELWHY_PYTHON": sys.executable,
            "PYTHONPATH": f"{MAC}:{self.stage}",
            "PATH": f"{MAC}:{os.environ['PATH']}",
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
        }

    def prepare(self, source, faults=None, **more):
        spec = ct.proto.Model_pb2.Model()
        for file in [source] if source.is_file() else source.rglob("*.mlmodel"):
            spec.ParseFromString(file.read_bytes())
        script = {"model": structure_of(spec), "faults": faults or {}, "call_s": 0.02} | more
        (self.stage / "script.json").write_text(json.dumps(script | {"private": str(self.private)}))

    def run(self, path, *flags, faults=None, plan_of=None, status=0):
        self.prepare(plan_of or path, faults)
        result = self.modelwhy("profile", path, *flags, env=self.env, status=status)
        assert not list((self.folder / "tmp").iterdir())
        return result

    def profile(self, path, *flags, **script):
        self.saved = self.folder / "profile.json"
        self.saved.write_text(self.run(path, "--json", *flags, **script).stdout)
        return json.loads(self.saved.read_text())

    def events(self, step=""):
        lines = (self.stage / "events.jsonl").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["step"].startswith(step)]
