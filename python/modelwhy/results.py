"""What the commands return. docs/json.md gives the meaning of each field."""

import json
import os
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


class SizedInput(Record):
    name: str
    position: int
    shape: list[int] | None
    bounds: list[int | None]


class InputSize(Record):
    source: Literal["given", "largest", "default", "unknown", "assumed"]
    inputs: list[SizedInput]
    ops_at_bounds: int


class Model(Record):
    path: str
    format: str
    file_bytes: int
    delegates: list[str]
    method: str | None
    signature: str | None
    size: InputSize | None
    methods: list[str]
    remarks: list[str]
    records: list[str]
    device_times: DeviceTimes | None
    unconfined: str | None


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
    layout: str | None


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
    method: str | None
    severity: Literal["high", "medium", "low", "note"]
    message: str
    advice: str
    ops: list[Op]
    time_ms: float | None
    share: float | None
    basis: Basis
    fixable: bool
    fix_flags: str | None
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


class WallCalls(Record):
    name: str | None
    calls: int
    calls_ms: float


class Wall(Record):
    wall_ms: float
    load_ms: float
    calls: float
    calls_ms: float
    outside_ms: float
    methods: list[WallCalls]
    sentence: str


class Workload(Record):
    source: Literal["given", "recorded", "assumed"]
    total_ms: float | None


class Method(Record):
    name: str | None
    calls: int
    call_ms: float | None
    basis: Basis
    share: float | None


class ExplainedMethod(Method):
    signature: str | None
    size: InputSize | None
    summary: str
    remarks: list[str]
    measurement: Measurement | None
    roofline: Roofline | None
    not_run: str | None
    plan: Plan | None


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


class LeftOut(Record):
    name: str
    method: str | None
    reason: Literal["check", "size", "memory", "time"]
    cause: str
    ops: list[str]


class Declined(Record):
    method: str
    op: str
    count: int
    share: float
    name: str
    reason: str


class PositionCost(Record):
    position: int
    token_ms: float


class Generation(Record):
    """How fast a language model reads a prompt, and writes the tokens after it."""

    prompt_tokens: int
    prompt_calls: int
    first_token_ms: float
    prompt_tokens_per_s: float
    tokens_per_s: float
    most_tokens_per_s: float | None
    positions: list[PositionCost]


class Generations(Record):
    before: Generation | None
    after: Generation | None


class Prefill(Record):
    method: str
    step: str
    tokens: int
    serves_text_runner: bool


class MethodCost(Record):
    generation: Generation | None
    call_ms: float | None
    load_ms: float | None
    peak_bytes: int | None


class Interval(Record):
    low: float
    high: float


class Gain(Record):
    speedup: float | None
    interval: Interval | None


class RepairedMethod(Gain):
    name: str
    calls: int
    before: MethodCost
    after: MethodCost


class UnprovedOutput(Record):
    method: str
    output: int
    held: Literal["zeros", "NaNs"]


class Needs(Record):
    runtime: str | None
    backends: list[str]
    kernels: list[str]


class ChosenForm(Record):
    method: str
    layer: str
    form: str
    count: int
    added_bytes: int
    before_ms: float | None
    after_ms: float | None


class FormsGain(Gain):
    method: str
    basis: Basis


class Choices(Record):
    by: Literal["clock", "target", "plan", "memory"] | None
    target: str | None
    plan: str | None
    offered: int
    too_large: int
    untimed: int
    forms: list[ChosenForm]
    gains: list[FormsGain]


class Measures(Record):
    snr_db: float | None
    max_error: float | None
    top1: float | None
    rank: float | None
    kl: float | None
    cosine: float | None
    metric: float | None


class Accuracy(Measures):
    method: str
    output: str | None
    samples: int
    not_finite: int


class JudgedMethod(Record):
    name: str
    made_up: bool
    calibration_samples: int
    judged_samples: int


class QuantizedLayer(Record):
    number: int
    method: str
    op: str
    description: str
    precision: str
    coarsest: str
    pinned: bool
    snr_db: float | None
    saved_ms: float
    saved_bytes: int


class Lossy(Record):
    accuracy: list[Accuracy]
    limits: Measures
    methods: list[JudgedMethod]
    layers: list[QuantizedLayer]


class PairedLayer(Record):
    before: str
    after: str
    snr_db: float


class Parting(Record):
    method: str
    first: PairedLayer | None
    steepest: PairedLayer | None
    layers: list[PairedLayer]


class Difference(Record):
    not_compared: str | None
    max_error: float | None
    accuracy: list[Accuracy]
    partings: list[Parting]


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


class Uncured(Record):
    method: str
    refusal: str
    reason: str
    ops: list[str]


class MacTrial(Record):
    passes: list[str]
    compute_units: str
    first_load_ms: float | None
    cached_load_ms: float | None
    call_ms: float | None
    problem: str | None
    kept: bool


class CoreMLRepair(Record):
    before: Placement
    after: Placement
    checked_regions: int
    checked_whole: bool
    left_alone: list[LeftAlone]
    uncured: list[Uncured]
    machine: str | None
    trials: list[MacTrial]
    original: MacTrial | None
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


class Cluster(Record):
    core: str | None
    count: int
    max_mhz: float | None


class Device(Record):
    name: str
    system: str
    platform: str
    clusters: list[Cluster]
    features: list[str]
    cores: str
    weight_cache: bool
    sent_runner_bytes: int
    sent_model_bytes: int
    clock_mhz: list[float] | None
    celsius: list[float] | None
    paused_s: float
    throttled_share: float
    doubts: list[str]  # why its times cannot be trusted


class Result(Record):
    """The result of a command. It prints as the report, or as its fields if made from JSON."""

    schema: int
    ran_on: Device | None
    text: str = ""  # what the command prints without --json
    html: str | None = None  # what --report FILE.html writes
    has_page: ClassVar[bool] = True
    _mode = 0o666  # the most that a saved copy may allow

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes what `--json` prints."""
        with open(path, "w") as file:
            if self._mode != Result._mode:
                os.fchmod(file.fileno(), os.fstat(file.fileno()).st_mode & self._mode)
            json.dump(self.json, file, indent=2)

    def _repr_html_(self) -> str | None:
        """In a frame, which keeps the page's styles and scripts apart from the notebook's."""
        if self.html is None:
            return None
        return (
            '<iframe title="modelwhy report" sandbox="allow-scripts" '
            f'style="width: 100%; height: 700px; border: 0" srcdoc="{escape(self.html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return self.text.rstrip() or super().__repr__()


class Explanation(Result):
    model: Model
    summary: str
    basis: Basis
    measurement: Measurement | None
    roofline: Roofline | None
    wall: Wall | None
    not_run: str | None
    plan: Plan | None
    workload: Workload
    methods: list[ExplainedMethod]
    findings: list[Finding]


class MethodOps(Record):
    model: Model
    basis: Basis
    ops: list[Op]
    total_ms: float | None
    rest_ms: float
    between_ops_ms: float | None
    stall_ms: float | None
    plan: Plan | None
    groups: list[Group] | None


class MethodProfile(MethodOps, Measurement):
    summary: str | None
    runs: list[MacRun] | None
    variants: list[Variant] | None
    roofline: Roofline | None
    generation: Generation | None
    findings: list[Finding] | None


class OpListing(Result, MethodOps):
    workload: Workload
    methods: list[Method]
    other_methods: list[MethodOps]


class Profile(Result, MethodProfile):
    # None in a profile that was saved of one method alone.
    workload: Workload | None
    methods: list[Method] | None
    other_methods: list[MethodProfile] | None


class MemoryFit(Record):
    limit_bytes: int
    peak_bytes: int
    caller_bytes: int
    basis: Basis
    slowdown: float


class BandedRun(Record):
    method: str
    tensor: str
    axis: int
    ops: int
    bands: int
    rows: int


class Bound(Record):
    method: str
    what: str
    before: list[int]
    after: list[int]


class Repair(Result, Gain):
    output: str
    changed: bool
    unchanged_because: str | None
    passes: list[Pass]
    left_out: list[LeftOut]
    declined: list[Declined]
    faults: list[str]
    methods: list[RepairedMethod]
    workload: Gain | None
    max_error: float | None
    tolerance: float | None
    checked_whole: bool
    refused_calls: int
    timed_out_calls: int
    unproved_outputs: list[UnprovedOutput]
    unconfined: str | None
    needs: Needs
    choices: Choices
    lossy: Lossy | None
    memory: MemoryFit | None
    bands: list[BandedRun]
    bounds: list[Bound]
    prefills: list[Prefill]
    before: Record
    after: Record
    coreml: CoreMLRepair | None
    notes: list[str]


class TimeChange(Record):
    ratio: float | None
    basis: Basis | None
    significant: bool | None


class ComparedMethod(TimeChange):
    name: str | None
    calls: int
    summary: str


class Comparison(Result, TimeChange):
    summary: str
    notes: list[str]
    rows: list[Change]
    findings: FindingChanges
    methods: list[ComparedMethod]
    workload: TimeChange
    difference: Difference | None
    generation: Generations


class Part(Record):
    name: str
    bytes: int


class Memory(Record):
    predicted_bytes: int
    measured_peak_bytes: int | None
    planned_bytes: int | None
    parts: list[Part]


class MethodMemory(Record):
    name: str
    predicted_bytes: int
    measured_peak_bytes: int | None


class OtherMemory(Record):
    model: Model
    memory: Memory


class Size(Result):
    model: Model
    summary: str
    file_bytes: int
    parts: list[Part]
    memory: Memory
    methods: list[MethodMemory]
    other_methods: list[OtherMemory]


class Culprit(Record):
    op: str
    type: str
    name: str | None
    shapes: str


class Candidate(Record):
    path: str
    holds: str


class Bisection(Result):
    method: str
    symptom: str | None
    hangs: bool
    ops: int
    loads: int
    culprits: list[Culprit]
    output: str | None
    made_up_weights: bool
    parts: list[Candidate]
    notes: list[str]


class DeviceTest(Record):
    name: str
    passed: bool
    error: float | None
    tolerance: float
    problem: str | None


class DeviceCheck(Result):
    passed: bool
    kept_bytes: int | None
    freed_bytes: int | None
    unconfined: str | None
    tests: list[DeviceTest]
    target: Record | None
    coreml: str | None

    def __bool__(self) -> bool:
        return self.passed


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


class AccuracyLimit(Record):
    key: str
    limit: float
    value: float | None
    method: str
    output: str
    passed: bool


class JudgedFinding(Finding):
    passed: bool
    accepted: str | None
    outgrown: str | None


class CheckedMethod(Record):
    name: str | None
    calls: int
    passed: bool
    limits: list[Limit]
    slowdown: Record | None


class Check(Result):
    model: Model
    budget: str
    passed: bool
    undecided: bool
    summary: str
    limits: list[Limit]
    accuracy: list[AccuracyLimit]
    slowdown: Record | None
    findings: list[JudgedFinding]
    methods: list[CheckedMethod]

    def __bool__(self) -> bool:
        return self.passed
