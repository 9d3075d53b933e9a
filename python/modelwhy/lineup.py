"""The table of several models. docs/json.md gives the meaning of each field."""

from typing import Literal

from ._record import Record
from .results import Basis, Check, Explanation, Result


class Time(Record):
    ms: float
    basis: Basis
    scale: str


class Ranking(Record):
    scale: str
    basis: Basis
    models: list[str]
    tied: int


class OutputDifference(Record):
    method: str | None
    name: str
    elements: int
    max_error: float | None
    not_finite: int
    unequal: int


class OutputChange(Record):
    not_compared: str | None
    max_error: float | None
    not_finite: int
    unequal: int
    evaluated: bool
    outputs: list[OutputDifference]


class Row(Record):
    name: str
    path: str
    error: str | None
    file_bytes: int | None
    lacks_weights: bool
    memory_bytes: int | None
    device: str | None
    device_share: float | None
    time_ms: float | None
    basis: Basis | None
    scale: str | None
    times: list[Time]
    calls: Record
    executorch: str | None
    ios: str | None
    finding: str | None
    severity: Literal["high", "medium", "low"] | None
    finding_method: str | None
    passed: bool | None
    difference: OutputChange | None
    data: list[str]
    evidence: list[str]
    explanation: Explanation | None
    check: Check | None


class Lineup(Result):
    """False if a model could not be read, or did not pass its check."""

    summary: str
    passed: bool | None
    rankings: list[Ranking]
    smallest: str | None
    reference: str | None
    notes: list[str]
    rows: list[Row]

    def __bool__(self) -> bool:
        return self.passed is not False and not any(row.error for row in self.rows)
