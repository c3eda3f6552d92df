"""Nothing that a fork's build writes is there for a trusted build, or for another fork."""

BUILD = """
    for folder in "$XLA_BISECT_CACHE" "$XLA_BISECT_OUT" "$XLA_DIR" "$HOME"; do
        cat $folder/mark.o 2>/dev/null; echo written > $folder/mark.o
    done
    echo "trusted=$XLA_BISECT_TRUSTED"
"""


def test_caches_and_outputs_are_shared_only_within_a_trust_level(trials, shell_image):
    def seen_by(trust):
        return trials.output(BUILD, image=shell_image, network=False, trust=trust, keep_outputs=True)

    assert seen_by("fork:a/plugin") == ["trusted=0"]
    assert seen_by("trusted") == ["trusted=1"]
    assert seen_by("fork:b/plugin") == ["trusted=0"]
    assert seen_by("trusted") == [*["written"] * 4, "trusted=1"]
