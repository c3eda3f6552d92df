import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from benchmarks.fuzz_commands import PIECES, REPO, read
from bot.github import replies
from bot.github.commands import LONGEST_COMMAND, Command, MistakeError, find_command, parse_command

GOOD, BAD = "32ebd694c4", "06bbcd1a79"
RANGE = Command(good=GOOD, bad=BAD)
XLA = "https://github.com/openxla/xla"


def command_in(body):
    return parse_command(find_command(body), REPO)


@pytest.mark.parametrize(
    "body",
    [
        "/bisect",
        "/BiSeCt",
        "  /bisect  \r\n",
        "/bisect please.",
        "/bisect!",
        "`/bisect`",
        "```/bisect```",
        "The build fails.\r\n/bisect\r\nThanks!",
        "The build fails.\n      /bisect",
        "> /bisect cancel\n/bisect",
        "```\n/bisect cancel\n```\n/bisect",
        "<!-- /bisect cancel -->\n/bisect",
        "/bisect\n/bisect cancel",
        '<img src="failure.png">\n/bisect',
        "<blockquote>\n\n/bisect cancel\n\n</blockquote>\n\n/bisect",
        "/bisect\n---",
    ],
)
def test_a_bare_command_is_found_as_people_type_it(body):
    assert command_in(body) == Command()


@pytest.mark.parametrize(
    "body",
    [
        "",
        "You could try /bisect here",
        "`/bisect` is what you want",
        "/bisection",
        "/bisect-all",
        "/bisect/log.txt",
        "/bisect.sh fails",
        "> /bisect",
        " >> /bisect",
        "```\n/bisect\n```",
        "~~~sh\r\n/bisect\r\n~~~",
        "````\n```\n/bisect\n````",
        "```\n~~~\n/bisect",
        "- ```\n  /bisect\n  ```",
        "Type this:\n\n    /bisect",
        "\t/bisect",
        "<!--\n/bisect\n-->",
        "<blockquote>\n\n/bisect\n\n</blockquote>",
        "<details>\n```\n/bisect\n```",
        "<PRE>\n/bisect\n</pre>",
    ],
)
def test_talk_quotes_and_code_are_not_commands(body):
    assert find_command(body) is None


@pytest.mark.parametrize(
    "text",
    [
        f"{GOOD}..{BAD}",
        f"  {GOOD.upper()} ... {BAD.upper()}.",
        f"{GOOD}…{BAD}",
        f"`{GOOD}`..`{BAD}`",
        f"`{GOOD}..{BAD}`",
        f"{GOOD}\u00a0{BAD}",
        f"from {GOOD} to {BAD}, please",
        f"openxla/xla@{GOOD}..openxla/xla@{BAD}",
        f"{XLA}/commit/{GOOD}..{XLA}/commit/{BAD}",
        f"<{XLA}/commit/{GOOD}> {XLA}/pull/17182/commits/{BAD}#diff-1",
        f"{XLA}/compare/{GOOD}...{BAD}",
        f"{XLA}/compare/{GOOD}..{BAD}?w=1",
        f"{GOOD} ..{BAD} 🙏",
        f"bad = {BAD} good={GOOD}",
        f"good: {GOOD}, bad {BAD}. Thank you so much!",
        f"[the range]({XLA}/compare/{GOOD}...{BAD})",
    ],
)
def test_a_range_is_read_in_every_form_that_people_paste(text):
    assert command_in(f"/bisect {text}") == RANGE


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("STATUS", {"action": "status"}),
        ("cancel.", {"action": "cancel"}),
        ("retry please", {"action": "retry"}),
        ("stop, thanks :pray:", {"action": "cancel"}),
        ("continue", {"action": "resume"}),
        ("Jax-v0.4.30..head", {"good": "Jax-v0.4.30", "bad": "HEAD"}),
        (f"from v1.0 to {BAD}", {"good": "v1.0", "bad": BAD}),
        ("..HEAD", {"bad": "HEAD"}),
        ("fix ..release/2.x", {"mode": "fix", "good": "release/2.x"}),
        ("good=last-good", {"good": "last-good"}),
        *(
            (f"verify {pull}", {"mode": "verify", "revision": "#17182"})
            for pull in ("#17182", "PR 17182", "openxla/xla#17182", f"{XLA}/pull/17182/files")
        ),
        ("GPU tests / build (3.10, cuda) all thx", {"job": "GPU tests / build 3.10 cuda", "all_breaks": True}),
        ('job="fix all" workaround', {"job": "fix all", "workaround": True}),
        ("typecheck", {"job": "typecheck"}),
        (
            f"{GOOD}..{BAD} {XLA}/actions/runs/1/job/2?pr=3",
            {"good": GOOD, "bad": BAD, "job": f"{XLA}/actions/runs/1/job/2?pr=3"},
        ),
        ("--help", {"action": "help"}),
        (f"verify openxla/xla@{BAD}", {"mode": "verify", "revision": BAD}),
        (f"verify 29bd19c {GOOD}..{BAD}", {"mode": "verify", "revision": "29bd19c", "good": GOOD, "bad": BAD}),
        ("fix", {"mode": "fix"}),
        (f"fix {BAD}", {"mode": "fix", "bad": BAD}),
        (f"fix {BAD}..ed936d026b", {"mode": "fix", "bad": BAD, "good": "ed936d026b"}),
        ("all workaround", {"all_breaks": True, "workaround": True}),
        ('--ENV = "CUDA12" test=smoke', {"environment": "cuda12", "test": "smoke"}),
        ("dependency=llvm", {"mode": "fix", "dependency": "llvm"}),
    ],
)
def test_words_and_options_fill_the_command(text, fields):
    assert command_in(f"/bisect {text}") == Command(**fields)


@pytest.mark.parametrize(
    ("text", "right_form"),
    [
        (GOOD, "`/bisect GOOD..BAD`"),
        (f"{GOOD}..", "`/bisect GOOD..BAD`"),
        ("abc12..def34", "7 to 40 digits"),
        (f"{GOOD}..{'f' * 41}", "7 to 40 digits"),
        (f"{GOOD}..--all", "commit hash"),
        (f"{GOOD}..main@{{1}}", "commit hash"),
        (f"good={GOOD} {GOOD}..{BAD}", "`/bisect GOOD..BAD`"),
        (f"--upload-pack=x {GOOD}..{BAD}", "neither an option"),
        ("$(id)", "neither an option"),
        ("image=ubuntu", "neither an option"),
        ("verify", "`/bisect verify COMMIT`"),
        (f"fix {GOOD} {BAD} {BAD}", "`/bisect fix BAD..FIXED`"),
        (f"verify fix {BAD}", "keep one"),
        (f"verify {BAD} dependency=llvm", "keep one"),
        ("cancel all", "`/bisect cancel`"),
        ("env=../../etc", "`default`, `cuda12`"),
        ("test=true;id", "`smoke`"),
        ("all " * LONGEST_COMMAND, "over 1,000 characters"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_answered_with_the_right_form(text, right_form):
    with pytest.raises(MistakeError) as mistake:
        command_in(f"/bisect {text}")
    assert right_form in str(mistake.value)


def test_a_mistake_is_quoted_as_code_that_mentions_nobody():
    with pytest.raises(MistakeError, match=r"^`@everyone#12<b` is neither"):
        command_in("/bisect @every`one#12<b>")


def test_the_help_lists_the_configured_names_and_is_no_command_itself():
    text = replies.help_text(REPO)
    assert all(f"`{name}`" in text for name in ("cuda12", "smoke", "llvm", "/bisect retry"))
    assert find_command(text) is None


hashes = st.text("0123456789abcdefABCDEF", min_size=7, max_size=40)
spellings = st.sampled_from(["{}", "`{}`", "openxla/xla@{}", XLA + "/commit/{}", "[it](" + XLA + "/commit/{})"])
comments = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=30).map("".join)


@seed(1)
@settings(deadline=None, database=None)
@given(hashes, hashes, spellings, spellings, st.sampled_from(["..", "...", " .. ", " ", " to "]))
def test_any_spelling_of_any_range_gives_its_two_hashes(good, bad, first, second, between):
    body = f"/bisect {first.format(good)}{between}{second.format(bad)}"
    assert command_in(body) == Command(good=good.lower(), bad=bad.lower())


@seed(2)
@settings(deadline=None, database=None, max_examples=400)
@given(comments)
def test_only_names_come_out_of_any_command(text):
    assert read(f"/bisect {text}") in ("command", "mistake")


@seed(3)
@settings(deadline=None, database=None)
@given(comments)
def test_nothing_quoted_or_fenced_is_a_command(text):
    lines = f"/bisect\n{text}".replace("\r", "\n").split("\n")
    fence = "`" * (len(text) + 3)
    assert find_command("\n".join(f"> {line}" for line in lines)) is None
    assert find_command("\n".join([fence, *lines, fence])) is None
