"""The HTML report, in Chromium. All that needs the browser is here, so that it starts once."""

import re
from pathlib import Path

import modelwhy as api
import narrowing
import pytest
from exporting import exported
from hostile import hostile_plan, hostile_stacks
from large_report import chain_of_ops

STACKS = Path(__file__).parents[1] / "stacks/recorded"
CANVASES = ("timeline", "flame", "memory", "bytes")


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def pictures(page):
    script = "canvas => canvas.toDataURL()"
    settle(page)
    return {name: page.locator(f"#{name} canvas").first.evaluate(script) for name in CANVASES}


def column(page, key):
    return page.locator(f".body .{key}").all_text_contents()


def current(page):
    return int(re.match(r"#(\d+)", page.inner_text(".inspector h3"))[1])


def sections(page):
    return page.locator("section").evaluate_all("all => all.map(one => one.id)")


@pytest.fixture
def page(opened, report, vocoder):
    return opened(report(vocoder, "--no-run"))


def test_a_finding_selects_its_ops_in_every_view(modelwhy, vocoder, page):
    explained = modelwhy.json(vocoder, "--no-run")
    finding = explained["findings"][0]
    ops = {op["index"] for op in finding["ops"]}
    assert page.inner_text("h1") == explained["summary"]
    before = pictures(page)
    page.locator(".finding p").first.click()
    assert page.inner_text("[role=status]") == f"{len(ops)} ops: {finding['id']}"
    assert page.get_attribute(".table", "aria-rowcount") == str(len(ops) + 1)
    assert {int(index) for index in column(page, "index")} <= ops
    assert current(page) in ops
    assert page.locator(".graph .current.selected").count() == 1
    assert [name for name, picture in pictures(page).items() if picture == before[name]] == []
    page.keyboard.press("Escape")
    assert page.locator("[aria-selected=true], .node.selected").count() == 0


def test_each_quantized_layer_is_a_point_in_the_plot(opened, report, tmp_path):
    samples = narrowing.saved(tmp_path / "samples.npz", narrowing.calls_for(narrowing.FRAGILE, 3))
    flags = "--no-time", "--allow", "int8", "--inputs", samples, "--tolerance", "snr=30"
    page = opened(report("fix", exported(narrowing.FRAGILE), "-o", tmp_path / "new.pte", *flags))
    points = page.locator(".scatter .point").all()
    highest = min(points, key=lambda point: point.bounding_box()["y"])
    assert len(points) == 4 and highest.text_content().startswith("Layer 1:")
    assert page.locator(".scatter .legend li").all_text_contents() == ["int8", "float"]


def test_the_table_sorts_and_searches(modelwhy, vocoder, page):
    ops = modelwhy.json("ops", vocoder)["ops"]
    page.get_by_role("button", name="Flops").click()
    by_flops = sorted(ops, key=lambda op: -op["flops"])
    assert column(page, "index")[:10] == [str(op["index"]) for op in by_flops[:10]]
    page.keyboard.press("/")
    page.keyboard.type("LEAKY xnn")
    expected = [str(op["index"]) for op in by_flops if op["type"] == "LeakyReLU"]
    assert expected and column(page, "index") == expected


def test_the_keyboard_reaches_everything(page):
    page.locator(".finding button").first.press("Enter")
    assert page.inner_text("[role=status]")
    page.locator(".table").press("Home")
    page.keyboard.press("ArrowDown")
    assert current(page) == int(column(page, "index")[1])
    for view in ("timeline", "memory"):
        page.locator(f"#{view} canvas").press("Home")
        page.keyboard.press("ArrowRight")
        assert current(page) == 1
    whole = page.text_content("#memory .axis")
    page.keyboard.press("+")
    settle(page)
    assert page.text_content("#memory .axis") != whole
    page.keyboard.press("0")
    settle(page)
    assert page.text_content("#memory .axis") == whole
    page.locator(".node:not(.current)").first.press("Enter")
    assert current(page) != 1
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.locator("#flame canvas").press(key)
    assert page.inner_text("[role=status]").endswith(": kernel")
    page.locator("#bytes canvas").press("ArrowRight")
    assert "from byte 0" in page.inner_text("#bytes .tip")


def test_the_graph_shows_what_feeds_an_op(page):
    # The example ends in a convolution and a tanh.
    timeline = page.locator("#timeline canvas")
    page.get_by_role("button", name="Equal widths").click()
    settle(page)
    timeline.click(position={"x": timeline.bounding_box()["width"] - 3, "y": 30})
    last = current(page)
    titles = page.locator(".node text:not(.detail)").all_text_contents()
    assert titles[-2:] == [f"#{last - 1} convolution", f"#{last} Tanh"]
    assert page.locator(".edge.crosses").count() > 0


def test_narrow_and_dark(page):
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".body .ms").first.is_visible()


def test_the_policy_stops_other_scripts_and_requests(browser, report, vocoder):
    page = browser.new_page()
    page.goto(report(vocoder, "--no-run").as_uri())
    script = """async () => {
        document.body.append(Object.assign(document.createElement("script"), {text: "ran = 1"}));
        return [window.ran, await fetch("data:,").then(() => "fetched", () => "refused")];
    }"""
    assert page.evaluate(script) == [None, "refused"]
    page.close()


def test_no_weights_are_inside(report, modelwhy, vocoder, tmp_path):
    ranges = modelwhy.json("size", vocoder, "--no-run")["files"][0]["ranges"]
    weights = max(ranges, key=lambda one: one["bytes"])
    content = bytearray(vocoder.read_bytes())
    model = tmp_path / "model.pte"
    model.write_bytes(content)
    first = report(model, "--no-run").read_bytes()
    for at in range(weights["offset"], weights["offset"] + weights["bytes"]):
        content[at] ^= 1
    model.write_bytes(content)
    assert report(model, "--no-run").read_bytes() == first


def test_a_run_shows_the_wall_time_and_the_limit(opened, report, vocoder):
    page = opened(report(vocoder, "--wall", "60s", "--calls", "2"))
    text = page.inner_text("#totals")
    assert all(words in text for words in ("outside the model", "the limit", "measured"))
    assert page.inner_text("#timeline .basis") == "measured"


def test_stacks_side_by_side(modelwhy, opened, report):
    files = STACKS / "debug.perf", STACKS / "release.perf"
    page = opened(report("compare", *files))
    assert (
        page.inner_text("h1")
        == "From debug.perf (A) to release.perf (B): " + modelwhy.json("compare", *files)["summary"]
    )
    assert sections(page) == ["totals", "ops", "flame"]
    assert "vanished" in page.inner_text("#flame .legend")
    page.get_by_role("button", name="B", exact=True).click()
    assert column(page, "type")[0] == modelwhy.json(files[1])["frames"][0]["name"]


def test_a_repair_shows_before_beside_after(modelwhy, opened, vocoder, tmp_path):
    path, fast = tmp_path / "fix.html", tmp_path / "fast.pte"
    repair = modelwhy.json("fix", vocoder, "-o", fast, "--no-time", "--report", path)
    page = opened(path)
    assert page.locator("[aria-label=Passes] td:first-child").all_text_contents() == [
        p["name"] for p in repair["passes"]
    ]
    assert page.locator(".finding .status").first.inner_text() == "repaired"
    for view in CANVASES:
        assert page.locator(f"#{view} .caption strong").all_text_contents() == ["Before", "After"]
    page.get_by_role("button", name="After", exact=True).click()
    rows = len(modelwhy.json("ops", fast)["ops"])
    assert page.get_attribute(".table", "aria-rowcount") == str(rows + 1)


def test_the_page_works_in_a_notebook(modelwhy, opened, vocoder, tmp_path, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))
    notebook = tmp_path / "notebook.html"
    notebook.write_text(api.explain(vocoder, run=False)._repr_html_())
    frame = opened(notebook).frame_locator("iframe")
    frame.locator(".examples a").first.click()
    assert "constant-work" in frame.locator("[role=status]").inner_text()


def test_memory_agrees_with_size(modelwhy, vocoder, page):
    live = modelwhy.json("size", vocoder, "--no-run")["memory"]["live"]
    peak = max(live, key=lambda point: point["bytes"] + point["delegate_bytes"])
    kilobytes = round((peak["bytes"] + peak["delegate_bytes"]) / 1000)
    expected = f"Peak of {kilobytes} kB at #{peak['index']} {peak['type']}"
    assert page.inner_text("#memory .caption").startswith(expected)


def test_size_and_ops(opened, report, vocoder):
    assert sections(opened(report("size", vocoder, "--no-run"))) == ["totals", "memory", "bytes"]
    assert "timeline" in sections(opened(report("ops", vocoder)))


@pytest.mark.parametrize("write", [hostile_plan, hostile_stacks])
def test_names_stay_text(opened, report, tmp_path, write):
    source, names = write(tmp_path)
    path = report(source)
    assert b"\x1b" not in path.read_bytes()
    page = opened(path)
    for row in range(len(names)):
        page.locator(".body .row").nth(row).click()
    page.locator("#flame canvas").hover()
    assert set(column(page, "type")) == names
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 3


def test_twenty_thousand_ops(opened, report, tmp_path):
    path = report(chain_of_ops(tmp_path, 20_000))
    assert path.stat().st_size < 5e6
    page = opened(path)
    assert page.get_attribute(".table", "aria-rowcount") == "20001"
    assert page.locator("body *").count() < 1000
    page.get_by_role("button", name="#", exact=True).click()
    page.locator(".table").press("End")
    assert column(page, "index")[-1] == "19999"
    assert page.locator(".node").count() > 2


def test_each_method_has_a_tab(opened, report, shared):
    from corpus import built_by

    model = built_by(shared / "corpus/edges.py", "two-methods") / "two-methods.pte"
    page = opened(report(model, "--no-run", "--calls", "encode=1,forward=3"))
    assert page.inner_text("h1").startswith("In encode, ")
    assert page.locator(".summary td:first-child").all_text_contents() == ["encode", "forward"]
    assert page.locator("#findings h3").first.inner_text() == "softmax-guard"
    page.get_by_role("button", name="forward", exact=True).click()
    settle(page)
    assert "findings" not in sections(page)
    assert column(page, "type") == ["FullyConnected"]
