"""The Inspector's table after a spreadsheet: the clean file's figures, or the cause."""

import csv
import io

import pytest

TIMES = ("p10", "p50", "p90", "avg", "min", "max")


def with_comma(ms):
    return repr(ms).replace(".", ",")


@pytest.fixture
def resaved(stack_tables, tmp_path):
    def write(form="tsv", delimiter=",", number=repr, cells=list, order=list, start="", edit=str):
        source = io.StringIO(stack_tables[form])
        header, *rows = csv.reader(source, delimiter="\t" if form == "tsv" else ",")
        for row in rows:
            for i, name in enumerate(header):
                if name.startswith(TIMES) and row[i]:
                    row[i] = number(float(row[i]))
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows(map(cells, [header, *order(rows)]))
        (tmp_path / "table").write_bytes((start + edit(text.getvalue())).encode())
        return tmp_path / "table"

    return write


def figures(listing):
    measured = listing["measurement"]
    totals = [measured["load_ms"], measured["call_ms"]["median"], measured["calls"]]
    return [*totals, listing["between_ops_ms"], *(row["time_ms"] for row in listing["ops"])]


HARMLESS = {
    "semicolons": {"delimiter": ";", "number": with_comma, "start": "\ufeffsep=;\r\n"},
    "quoted commas": {"number": with_comma},
    "exponents": {"delimiter": "\t", "number": lambda ms: f"{ms:.9E}".replace(".", ",")},
    "percent": {"number": lambda ms: f"{100 * ms:.8f}%"},
    "empty columns": {"cells": lambda row: [*row, "", ""]},
    "reversed columns": {"cells": lambda row: row[::-1]},
    "no-break spaces": {"edit": lambda text: text.replace(" ", "\u00a0")},
    "sorted": {"order": lambda rows: sorted(rows, key=lambda row: row[2])},
    "translated": {"edit": lambda text: text.replace("True", "WAHR").replace("False", "FALSCH")},
}


@pytest.mark.parametrize("form", ["tsv", "csv"])
@pytest.mark.parametrize("change", HARMLESS)
def test_the_figures_stay(modelwhy, stack, resaved, form, change):
    clean = modelwhy.json("ops", stack, resaved(form))
    listing = modelwhy.json("ops", stack, resaved(form, **HARMLESS[change]))
    assert figures(listing) == pytest.approx(figures(clean), abs=1e-8)
    assert listing["model"]["warnings"] == []


def without_quotes(text):
    return text.replace('"', "")


def test_brackets_stand_in_for_lost_quotes(modelwhy, resaved):
    clean = modelwhy.json("ops", resaved())
    assert modelwhy.json("ops", resaved(edit=without_quotes))["ops"] == clean["ops"]


def test_thousands_are_set_apart(modelwhy, resaved):
    clean = figures(modelwhy.json("ops", resaved(number=lambda ms: repr(1e6 * ms))))
    for marks in {}, str.maketrans(".,", ",."), str.maketrans(".,", ",\u202f"):
        table = resaved(number=lambda ms, marks=marks: f"{1e6 * ms:,.6f}".translate(marks))
        assert figures(modelwhy.json("ops", table)) == pytest.approx(clean, abs=1e-4)


def test_rounding_is_named(modelwhy, resaved):
    assert "rounded to 0.01 ms" in modelwhy("ops", resaved(number="{:.2f}".format)).stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"number": with_comma, "edit": without_quotes}, "lost their quotes"),
        ({"number": lambda ms: "1,234"}, "may be decimal or mark thousands"),
        ({"number": lambda ms: "1.234.567"}, "took a decimal point for thousands"),
        ({"delimiter": ";", "edit": lambda text: text.replace(";0.", ";0,", 1)}, "mixes decimal"),
    ],
)
def test_what_cannot_be_known_is_refused(refusal, resaved, change, cause):
    assert cause in refusal(resaved(**change))
