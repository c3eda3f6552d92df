"""Lines that follow any failure, whatever its cause, and so identify none."""

import re

_FOLLOW_ON = re.compile(
    r"^g?make(?:\[\d+\])?: (?:\*\*\* (?!No rule)|Leaving|Entering|Target )|^ninja: build stopped|^collect2: "
    r"|Build failed\. Not running target|^(?:ERROR: )?[Bb]uild interrupted|^For full logs, run|^last \d+ log lines"
    r"|Build did NOT complete|^Target \S+ (?:failed to build|up-to-date)|^Use --(?:verbose_failures|sandbox_debug)"
    r"|Process completed with exit code|CalledProcessError|returned non-zero exit status|^SystemExit"
    r"|subprocess-exited-with-error|did not run successfully|This error originates from a subprocess|See above for"
    r"|metadata-generation-failed|Failed (?:building|to build) |Could not build wheels|\[end of output\]|^hint: "
    r"|[Cc]ommand .{0,300}(?:failed with|exited with|returned a non-zero|errored out)|Error compiling objects for"
    r"|^compilation terminated|^\d+ (?:warnings? and \d+ )?errors? (?:generated|detected)|too many errors emitted"
    r"|warnings being treated as errors|(?:linker|frontend) command failed|could not compile|^FAILED: \S+\.(?:o|so|a)\b"
    r"|^ERROR: (?:build step \d|failed to solve|Job failed|Couldn't start the build)|Executed \d+ out of \d+ test"
    r"|^=+ .{0,200} =+$|^FAILED \((?:failures|errors)=|^\[ +(?:FAILED|PASSED) +\] \d+ test|^\d+ FAILED TEST"
    r"|^Traceback \(most|^File \"|^\d+ failed\b|^Finished Step #|^```|^~~~|^</?(?:details|summary|pre)\b|^\W*$"
)
# A program that reports only that its child failed. The child's own words, if any, say why.
_WRAPPER = re.compile(
    r"(?i:\bexit(?:ed|ing)?(?: with)?(?: an?)?(?: non-?zero| error| exit){0,3} ?(?:code|status|value)\b"
    r"|\breturn ?code\b"
    r"|\breturned (?:exit|error|status|non-?zero))|ChildFailedError|BrokenProcessPool"
    r"|ProcessExited|ProcessError|errored during testing|failed to run custom"
    r"|dependencies of derivation|builder for .{0,300} failed|Cannot build '"
    r"|A failure occurred in|marked build as failure|^Finished: FAILURE|job to be terminated|Terminating (?:Step|job)"
    r"|[Cc]ould not compile (?:with|dependency)|(?:[Cc]ommand|[Ss]ubprocess|[Ss]cript|[Bb]azel(?: \w+)?) failed\W*$"
)
_DIED = re.compile(r"Segmentation fault|Aborted|core dumped|Bus error|Illegal instruction|\bsignal:? \d|\bSIG[A-Z]{3}")
_STATUS_WORD = re.compile(r"\b(?:INTERNAL|UNKNOWN|UNAVAILABLE|FAILED_PRECONDITION): |AssertionError")
_EMPTY_WORDS = frozenset(
    "a an and the with of in to for was has is error errors fatal fail failed failure failing build builds test tests"  # noqa: SIM905
    " step job script command process run exit exited exiting code status return returned non zero nonzero aborting"
    " see above log logs details occurred some repository compilation runtimeerror exception".split()
)


def is_follow_on(text: str) -> bool:
    return bool(_FOLLOW_ON.search(text))


def is_wrapper(text: str) -> bool:
    """Whether the line only passes on that another program failed. It counts if the log has nothing better."""
    return bool(_WRAPPER.search(text)) and not _STATUS_WORD.search(text)


def says_nothing(text: str) -> bool:
    """Whether the line only says that something failed, as `ERROR: build failed (exit code 2)` does."""
    return _EMPTY_WORDS.issuperset(re.findall(r"[^\W\d]+", text.lower()))


def only_says_it_failed(text: str) -> bool:
    return is_wrapper(text) or says_nothing(text) or bool(_DIED.search(text))


def is_noise(text: str) -> bool:
    return is_follow_on(text) or says_nothing(text)
