"""What the commands return. docs/json.md gives the meaning of each field."""

import json
import os
import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from typing import ClassVar, Literal

from ._record import Record

Basis = Literal["measured", "planned", "predicted"]


class Spread(Record):
    median: float
    low: float
    high: float


class DeviceTimes(Record):
    machine: str
    compile_ms: float | None
    first_load_ms: float | None
    cached_load_ms: float | None
    call_ms: Spread | None


class Model(Record):
    path: str
    format: str
    file_bytes: int
    delegates: list[str]
    method: str | None
    signature: str | None
    methods: list[str]
    remarks: list[str]
    records: list[str]
    device_times: DeviceTimes | None


class Cost(Record):
    time_ms: float | None
    share: float | None
    flops: int | None
    bytes: int | None


class Op(Cost):
    index: int
    type: str
    name: str | None
    device: str | None
    supported: list[str] | None
    reason: str | None
    basis: Basis
    inputs: list[str]
    outputs: list[str]
    module: str | None
    source: str | None
    least_ms: float | None


class Group(Cost):
    name: str
    count: int


class Plan(Record):
    chip: str
    compute_units: list[str]
    devices: list[Group]
    switches: list[Record]
    charges_ms: float
    weight_bytes: int | None
    peak_activation_bytes: int | None


class Finding(Record):
    id: str
    severity: Literal["high", "medium", "low", "note"]
    message: str
    advice: str
    ops: list[Op]
    time_ms: float | None
    share: float | None
    basis: Basis
    fixable: bool
    certainty: Literal["certain", "likely", "suspected"] | None
    evidence: str | None
    code: str | None


class Measurement(Record):
    """A recording may lack a time, and on a Mac a step may hang or fail."""

    threads: int | None
    load_ms: float | None
    first_call_ms: float | None
    call_ms: Spread | None
    calls: int | None
    recorded_in: str | None


class Roofline(Record):
    least_ms: float
    bound: Literal["memory", "arithmetic"]


class Wall(Record):
    wall_ms: float
    load_ms: float
    calls: float
    calls_ms: float
    outside_ms: float
    sentence: str


class Variant(Measurement):
    load: Literal["read", "map"]
    weight_cache: bool
    ratio: float
    peak_bytes: int


class Problem(Record):
    step: Literal["compile", "first-load", "cached-load", "predict", "plan"]
    timed_out: bool
    message: str | None


class PlannedOp(Record):
    type: str | None
    name: str | None
    device: str | None
    supported: list[str] | None
    share: float | None


class MacRun(Measurement):
    compute_units: str
    compile_ms: float | None
    cached_load_ms: float | None
    problems: list[Problem]
    ops: list[PlannedOp]


class Pass(Record):
    name: str
    count: int
    description: str


class Needs(Record):
    runtime: str | None
    backends: list[str]


class Placement(Record):
    ops: int
    switches: int
    findings: list[Record]


class LeftAlone(Record):
    reason: str


class Package(Record):
    path: str
    ops: int
    inputs: list[str]
    outputs: list[str]


class CoreMLRepair(Record):
    before: Placement
    after: Placement
    checked_regions: int
    left_alone: list[LeftAlone]
    parts: list[Package]
    measure: list[str]


class Change(Record):
    name: str
    before: float
    after: float


class FindingChanges(Record):
    gained: list[Finding]
    lost: list[Finding]
    kept: list[Finding]


def _times(measured: Measurement) -> str:
    call_ms = measured.call_ms.median if measured.call_ms else None
    steps = {"load": measured.load_ms, "first call": measured.first_call_ms, "later calls": call_ms}
    return ", ".join(f"{step} {ms:,.2f} ms" for step, ms in steps.items() if ms is not None)


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _findings(findings: Sequence[Finding]) -> Iterator[str]:
    for number, finding in enumerate(findings, 1):
        facts = [_share(finding.share), finding.severity, "fixable" if finding.fixable else ""]
        yield from ("", f"{number}. {finding.id}   {', '.join(filter(None, facts))}")
        yield f"   {finding.message}"
        for op in finding.ops[:3]:
            yield f"     #{op.index}  {op.type}  {_share(op.share)}  {', '.join(op.inputs)}"
        yield from (f"   {line}" for line in finding.advice.splitlines())


def _wrapped(paragraph: str) -> str:
    """Escapes control characters too, since the text may come from a model."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in paragraph)
    return textwrap.fill(text, 100, subsequent_indent=" " * (len(text) - len(text.lstrip())))


class Result(Record):
    """The result of a command. It prints as a report."""

    schema: int
    text: str | None = None  # the executable's own report, from a second call
    html: str | None = None  # what --report FILE.html writes
    has_page: ClassVar[bool] = True

    @property
    def has_effects(self) -> bool:
        """Whether the command may have run the model or written a file, so is not called again."""
        return False

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes what `--json` prints."""
        with open(path, "w") as file:
            json.dump(self.json, file, indent=2)

    def _repr_html_(self) -> str | None:
        """In a frame, which keeps the page's styles and scripts apart from the notebook's."""
        if self.html is None:
            return None
        return (
            '<iframe title="modelwhy report" sandbox="allow-scripts" '
            f'style="width: 100%; height: 700px; border: 0" srcdoc="{escape(self.html)}"></iframe>'
        )

    def _paragraphs(self) -> Iterator[str]:
        yield self.json.get("summary", "")

    def __repr__(self) -> str:
        return (self.text or "\n".join(map(_wrapped, self._paragraphs()))).rstrip()


class Explanation(Result):
    model: Model
    summary: str
    basis: Basis
    measurement: Measurement | None
    roofline: Roofline | None
    wall: Wall | None
    not_run: str | None
    plan: Plan | None
    findings: list[Finding]

    @property
    def has_effects(self) -> bool:
        return bool(self.not_run or (self.measurement and not self.measurement.recorded_in))

    def _paragraphs(self) -> Iterator[str]:
        yield f"{self.model.path}: {self.model.format}, {self.model.signature}"
        yield from self.model.remarks
        if self.measurement:
            yield f"Measured: {_times(self.measurement)}"
        elif self.not_run:
            yield f"Not run, so times are predicted: {self.not_run}"
        yield from ("", self.summary)
        if self.wall:
            yield self.wall.sentence
        yield from _findings(self.findings)


class OpListing(Result):
    model: Model
    basis: Basis
    ops: list[Op]
    total_ms: float | None
    rest_ms: float
    plan: Plan | None
    groups: list[Group] | None


class Profile(OpListing, Measurement):
    summary: str | None
    runs: list[MacRun] | None
    variants: list[Variant] | None
    roofline: Roofline | None
    findings: list[Finding] | None

    @property
    def has_effects(self) -> bool:
        return True

    def _paragraphs(self) -> Iterator[str]:
        yield f"{self.model.path}: {self.model.format}, {self.model.signature}"
        if self.runs:
            yield from (f"Measured on {self['machine']}", "", self["summary"], "")
            yield from (f"{run.compute_units:8} {_times(run) or 'no load'}" for run in self.runs)
            return
        yield f"Measured: {_times(self)}"
        for one in self.variants or []:
            cache = ", weight cache" if one.weight_cache else ""
            yield f"  threads {one.threads}, {one.load}{cache}: {_times(one)}"
        yield from ("", "The costliest ops:")
        for op in sorted(self.ops, key=lambda op: -(op.share or 0))[:10]:
            yield f"  {_share(op.share):>6}  #{op.index} {op.type} ({op.device})"
        yield from _findings(self.findings or [])


class Repair(Result):
    output: str
    changed: bool
    unchanged_because: str | None
    passes: list[Pass]
    speedup: float | None
    max_error: float | None
    tolerance: float
    checked_whole: bool
    needs: Needs
    before: Record
    after: Record
    coreml: CoreMLRepair | None
    notes: list[str]

    @property
    def has_effects(self) -> bool:
        return True

    def _paragraphs(self) -> Iterator[str]:
        if not self.changed:
            yield f"Nothing gained: {self.unchanged_because}. {self.output} is an unchanged copy."
            yield from self._left_alone()
            return
        where = "" if self.checked_whole else ", between the ops that cannot run here"
        speed = (
            f"{self.speedup:.2f}x as fast on this machine{where}" if self.speedup else "not timed"
        )
        yield from (f"Wrote {self.output}: {speed}.", "")
        yield from (f"  {one.name:20} {one.count:5}  {one.description}" for one in self.passes)
        yield ""
        if self.max_error is not None:
            yield f"The largest error is {self.max_error:.1e} of the largest output."
        if self.needs.runtime:
            yield f"Needs {', '.join([f'ExecuTorch {self.needs.runtime}', *self.needs.backends])}."
        for part in self.coreml.parts if self.coreml else []:
            yield f"{part.path}: {', '.join(part.inputs)} -> {', '.join(part.outputs)}"
        yield from self._left_alone()
        yield from self.notes

    def _left_alone(self) -> Iterator[str]:
        for one in self.coreml.left_alone if self.coreml else []:
            yield f"Left alone by {one['pass']}: {one.reason}"


class Comparison(Result):
    summary: str
    notes: list[str]
    ratio: float | None
    basis: Basis | None
    significant: bool | None
    rows: list[Change]
    findings: FindingChanges

    @property
    def has_effects(self) -> bool:
        sides = self.json.get("models", {}).values()
        return self.basis == "measured" and not all(side["records"] for side in sides)

    def _paragraphs(self) -> Iterator[str]:
        yield self.summary
        noise = "" if self.significant else ", which is within the noise"
        yield f"A call of B takes {self.ratio:.2f} times as long as one of A{noise}."
        yield from self.notes
        for side, findings in {"A": self.findings.lost, "B": self.findings.gained}.items():
            yield from (f"Only in {side}: {one.id}. {one.message}" for one in findings)


class Part(Record):
    name: str
    bytes: int


class Memory(Record):
    predicted_bytes: int
    measured_peak_bytes: int | None
    planned_bytes: int | None
    parts: list[Part]


class Size(Result):
    model: Model
    summary: str
    file_bytes: int
    parts: list[Part]
    memory: Memory

    @property
    def has_effects(self) -> bool:
        return self.memory.measured_peak_bytes is not None

    def _paragraphs(self) -> Iterator[str]:
        yield self.summary
        for title, parts in {"The file:": self.parts, "Memory:": self.memory.parts}.items():
            yield from ("", title)
            yield from (f"  {part.bytes:15,.0f} B  {part.name}" for part in parts)


class Kernels(Result):
    has_page = False

    operators: list[str]
    backends: list[str]
    cmake_flags: list[str]
    notes: list[str]


class Limit(Record):
    key: str
    limit: float
    value: float
    basis: Basis | None
    passed: bool


class JudgedFinding(Finding):
    passed: bool
    accepted: str | None


class Check(Result):
    has_page = False

    model: Model
    budget: str
    passed: bool
    summary: str
    limits: list[Limit]
    slowdown: Record | None
    findings: list[JudgedFinding]

    def __bool__(self) -> bool:
        return self.passed

    @property
    def has_effects(self) -> bool:
        return True

    def _paragraphs(self) -> Iterator[str]:
        yield self.summary
        for one in self.limits:
            yield f"  {one.key} = {one.limit:,}: {one.value:,}, {'ok' if one.passed else 'FAILED'}"
        yield from _findings([finding for finding in self.findings if not finding.passed])
