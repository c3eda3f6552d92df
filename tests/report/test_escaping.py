"""Other people's text stays text. The Markdown is parsed, as GitHub would, to see what it has become."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.github.commands import find_command
from bot.report.comment import render_comment
from bot.report.escape import block, cell, code, printable, prose
from demo.history import History
from tests.support.bisecting import FIRST_ERROR
from tests.support.cli import xla_bisect

PIECES = ["@octocat", "#17", "GH-17", "`", "``", "```", "<b>", "</details>", "[a](b)", "|", "\n", "\r", " ", "\\", "("]
PIECES += [
    "/bisect",
    "\x1b[31m",
    "\x1b]0;x\x07",
    "\u202e",
    "www.example.com",
    "https://example.com",
    "&#64;a",
    "*a*",
    ".",
]
HOSTILE = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
LIVE = re.compile(r"@\w|#\d|GH-\d|www\.|://|/bisect")


def tokens(markdown):
    parsed = MarkdownIt("commonmark").enable("table").parse(markdown)
    return [inner for token in parsed for inner in (token.children or [token])]


def live_text(markdown):
    return " ".join(token.content for token in tokens(markdown) if token.type == "text")


@pytest.mark.parametrize("escape", [code, cell, prose])
@settings(derandomize=True, max_examples=300, deadline=None)
@given(HOSTILE)
def test_inline_text_makes_no_mention_link_or_html(escape, text):
    markdown = f"Before {escape(text)} after"
    assert {token.type for token in tokens(markdown)} <= {"paragraph_open", "paragraph_close", "text", "code_inline"}
    assert not LIVE.search(live_text(markdown))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(HOSTILE)
def test_a_block_cannot_be_closed_from_inside(text):
    assert [token.type for token in tokens(block(text))] == ["fence"]


def test_the_terminal_gets_no_escape_sequence_and_no_token():
    text = "a\x1b[2J\x1b]0;title\x07\x9b\rb ghp_" + "x" * 36 + " redis://:password@host"
    assert printable(text) == "ab *** redis://***@host"


def test_a_whole_report_keeps_titles_names_and_logs_as_text(bench):
    bench.xla(2)
    hostile = "PR #17182: @octocat </details><img src=x> ``` | \x1b[31m ghp_" + "x" * 36
    files = {"errors/t": f"a.cc:1:1: error: {hostile}\n```\n/bisect cancel\n"}
    bench.commits = History(bench.upstream).add(hostile, files, author="@octocat #1").write()
    answer = bench.run(build=FIRST_ERROR)
    assert answer["verdict"] == "culprit" and "PR #17182: @octocat" in answer.comment
    assert not LIVE.search(live_text(answer.comment))
    html = "".join(token.content for token in tokens(answer.comment) if token.type.startswith("html"))
    assert set(re.findall(r"</?(\w+)", html)) == {"details", "summary", "sub"}
    assert html.count("<details>") == html.count("</details>")
    assert find_command(answer.comment) is None
    assert "\x1b" not in answer.text + answer.comment and "ghp_" not in answer.text + answer.comment


def test_the_commands_print_no_escape_sequence_of_a_log(bench):
    bench.xla(1, {1: {"errors/t": "a.cc:1:1: error: \x1b]0;title\x07\x1b[2Jno good\n"}})
    name = bench.run(build=FIRST_ERROR)["id"]
    for command in ("logs", "show"):
        printed = xla_bisect(command, name, "--state", bench.folder / "state").stdout
        assert "no good" in printed and "\x1b" not in printed


@pytest.mark.slow
def test_a_comment_fits_however_many_trials_there_were(bench):
    bench.xla(2, {2: {"errors/t": "a.cc:1:1: error: " + "\U0001f4a5" * 3000}})
    bisection = bench.run().bisection
    bisection.trials = [trial for trial in bisection.trials if trial.outcome == "failed"] * 2000
    comment = render_comment(bisection)
    assert len(comment.encode()) <= 65_000 and comment.startswith("### The culprit is")
    assert comment.count("<details>") == comment.count("</details>") and "does not fit" in comment
