"""The keywords of the commands. Each has the meaning of the flag with its name."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from ._call import File, Files, Sources
from ._metric import Metric

Shapes = Mapping[str, Sequence[int]] | Mapping[int, Sequence[int]]


class ModelOptions(TypedDict, total=False):
    data: Sources
    method: str
    inputs: object
    etrecord: File
    shapes: Shapes | Mapping[str, Shapes]  # for every method, or by method


class WorkloadOptions(TypedDict, total=False):
    calls: int | Mapping[str, int]  # by method; a number alone goes with `wall`


class RunOptions(ModelOptions, total=False):
    threads: int | Sequence[int]  # several only for `profile`
    timeout: float
    runner: Literal["bundled", "python"]
    on: str  # ssh://[user@]host[:port] or adb://[serial]
    cores: Literal["all", "big"]


class CoreMLOptions(TypedDict, total=False):
    compute_units: Literal["all", "cpu-ane", "cpu-gpu", "cpu"]


class EvidenceOptions(CoreMLOptions, WorkloadOptions, total=False):
    rates: File
    tick_rate: float
    report: Files


class CompareOptions(RunOptions, EvidenceOptions, total=False):
    run: bool
    metric: Metric


class ExplainOptions(RunOptions, EvidenceOptions, total=False):
    run: bool
    target: File
    wall: str
    finding: str | Sequence[str]


class FixOptions(RunOptions, CoreMLOptions, WorkloadOptions, total=False):
    allow: str | Sequence[str]
    skip: str | Sequence[str]
    split: int
    rates: File
    report: Files
    runtime: str
    max_growth: str
    max_memory: str
    max_shapes: Shapes | Mapping[str, Shapes]
    max_context: int
    tune: bool
    tune_time: float
    target: File
    plan: File
    tolerance: float | Mapping[str, float]  # by measure, such as {"snr": 30}
    metric: Metric
    pin: int | str | Sequence[int | str] | Mapping[int | str, str]
    group_size: int
    time: bool
    force: bool


class ProfileOptions(RunOptions, CoreMLOptions, WorkloadOptions, total=False):
    load: str | Sequence[str]
    weight_cache: str | Sequence[str]
    save_target: File
    report: Files


class DeviceOptions(TypedDict, total=False):
    test: bool
    clear: bool
    cores: Literal["all", "big"]
    timeout: float
    report: Files


class BisectOptions(RunOptions, CoreMLOptions, total=False):
    report: Files


class OpsOptions(ModelOptions, EvidenceOptions, total=False):
    target: File
    by: Literal["type", "module", "device"]


class SizeOptions(RunOptions, total=False):
    report: Files
    run: bool


class CheckOptions(RunOptions, CoreMLOptions, WorkloadOptions, total=False):
    init: bool
    force: bool
    accept: str
    reason: str
    report: Files
    run: bool
