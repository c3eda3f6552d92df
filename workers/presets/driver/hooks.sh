# What a project's script in ../projects may define anew. Most need only `prepare`, and many no script at all.

# Runs first, in the consumer's checkout. It may set `targets` if the config gave none, and these two lists, one option
# a line: what the project's own build passes to Bazel, and what its tests need beyond that.
options=
test_options=
prepare() { :; }

# These run only around a full build, while the Bazel server is up.
before_build() { :; }
after_build() { :; }

# Usage: require_file PATH. Stops unless the consumer's checkout has what the preset reads.
require_file() {
    [ -e "$1" ] || reject wrong-project "$preset needs $1"
}
