"""The Markdown report, as an independent parser reads it, and hostile names in every text form."""

import csv
from xml.etree import ElementTree

import pytest
from hostile import hostile_plan, hostile_stacks
from markdown_it import MarkdownIt

JOINER = "\u2060"


def parsed(path):
    """The text of each paragraph or cell, and the kinds of markup in the file."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(path.read_text())
    inline = [block.children for block in blocks if block.type == "inline"]
    texts = ["".join(token.content for token in tokens) for tokens in inline]
    markup = {token.type for tokens in inline for token in tokens}
    return texts, markup | {block.content.strip() for block in blocks if block.type == "html_block"}


def test_markdown_gives_the_verdict_and_the_findings(modelwhy, report, vocoder):
    explained = modelwhy.json(vocoder, "--no-run")
    texts, _ = parsed(report(vocoder, "--no-run", kind="md"))
    assert texts[:2] == ["modelwhy explain: vocoder.pte", explained["summary"]]
    assert "call (predicted)" in texts
    assert explained["findings"][0]["message"] in texts


@pytest.mark.parametrize("write", [hostile_plan, hostile_stacks])
def test_names_stay_text(modelwhy, tmp_path, write):
    source, names = write(tmp_path)
    md, svg, table = (tmp_path / f"out.{kind}" for kind in ("md", "svg", "csv"))
    terminal = modelwhy("ops", source, *(f"--report={path}" for path in (md, svg, table))).stdout
    assert all(name in terminal for name in names)
    for text in (terminal, modelwhy(source).stdout, md.read_text(), table.read_text()):
        assert "\x1b" not in text

    texts, markup = parsed(md)
    assert {text.replace(JOINER, "") for text in texts} >= names
    assert not any(link in text for text in texts for link in ("@g", "#1", "://", "www."))
    assert {kind for kind in markup if "details>" not in kind} <= {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }

    elements = list(ElementTree.parse(svg).iter())
    assert {one.tag.split("}")[1] for one in elements} == {"svg", "g", "rect", "text", "title"}
    assert all(any(name in (one.text or "") for one in elements) for name in names)

    cells = {cell for row in csv.reader(table.open()) for cell in row}
    assert cells >= {"'" + name if name.startswith("=") else name for name in names}
