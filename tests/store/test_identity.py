"""The keys under which work is found again. A changed key loses a user's killed runs, caches and stored results."""

from pathlib import Path

import pytest

from bot.record.bisection import Bisection
from bot.specs.trials import build_key
from workers.identity import cache_key, outputs_key, question_key, result_key, workspace_key
from workers.trial import Recipe, TrialScope, TrialSpec

SAMPLES = Path(__file__).parent / "samples"
SPEC = TrialSpec.model_validate_json((SAMPLES / "spec-1.json").read_text())
BISECTION = Bisection.model_validate_json((SAMPLES / "bisection-1.json").read_text())
IMAGE = "sha256:1"


def keys(spec):
    return {"outputs": outputs_key(spec, IMAGE), "result": result_key(spec, IMAGE, "H100")}


def test_the_samples_of_format_1_have_the_keys_that_its_release_gave_them():
    assert question_key(BISECTION.request) == "6ecf4aef39202db29b97d1674ede0061"
    assert build_key(BISECTION, BISECTION.trials[0].subject) == "12920ce7ca27047f42998201b0a3fa9b"
    assert (workspace_key(SPEC), cache_key(SPEC, IMAGE)) == ("aae2ef0b890bb163", "1eaf5f28ca78c785")
    assert keys(SPEC) == {"outputs": "d33eb291a905c6a9096874005ca4a310", "result": "08c7f596a2a24a08e43c961b9643a864"}


@pytest.mark.parametrize(
    ("changed", "differing"),
    [
        (SPEC.but(scope=TrialScope(step="analysis")), {"result"}),
        (SPEC.but(recipe=SPEC.recipe.but(test="./another")), {"result"}),
        (SPEC.but(recipe=SPEC.recipe.but(variables={"CC": "clang"})), {"outputs", "result"}),
        (SPEC.but(id="other", runs=9, watch=()), set()),
    ],
)
def test_what_counts_for_outputs_and_for_results(changed, differing):
    assert {name for name, key in keys(changed).items() if key != keys(SPEC)[name]} == differing


def test_a_field_that_nobody_listed_counts():
    class LaterRecipe(Recipe):
        sanitizer: str = "address"

    class LaterSpec(TrialSpec):
        recipe: LaterRecipe

    assert not keys(LaterSpec.model_validate(SPEC.model_dump())).items() & keys(SPEC).items()
