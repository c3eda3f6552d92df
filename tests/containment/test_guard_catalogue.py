"""`python -m benchmarks.guards` is too slow for CI, so this keeps its catalogue in step with the code."""

from benchmarks.guards.catalogue import ROOT, read_guards


def test_every_guard_can_be_removed_and_names_a_test_that_exists():
    guards = read_guards()
    assert len({guard.name for guard in guards}) == len(guards) > 0
    for guard in guards:
        for file, text in guard.files_without_it(ROOT).items():
            assert text != (ROOT / file).read_text(), guard.name
            if file.endswith(".py"):
                compile(text, file, "exec")
        file, _, name = guard.test.partition("[")[0].partition("::")
        assert f"def {name}(" in (ROOT / "tests" / file).read_text(), guard.name
