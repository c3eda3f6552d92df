# Repositories that Bazel would leave as they were at another commit.
# A rule that names another repository's WORKSPACE wants its folder, and copies or lists files there that Bazel does not
# watch. LLVM's overlay does so. Such a repository is called a copy here, and the other one its source.

# Prints NAME=SOURCE for each copy. The main repository's name is empty. A mere link to the folder is never out of date.
# Bazel 6 notes the file in the copy's marker as FILE:@xla//:WORKSPACE, and Bazel 7 as FILE:@@xla//WORKSPACE.
find_copies() {
    grep -HsoE '^FILE:[^/]*//:?WORKSPACE' "$external"/@*.marker | while read -r line; do
        name=${line%.marker:FILE:*} source=${line##*:FILE:}
        name=${name##*/@} source=${source##*@}
        [ -L "$external/$name" ] || echo "$name=${source%%//*}"
    done
}

# Usage: renew_copies TEST. Has Bazel make those in `copies` again whose source passes the test. Fails if there are none.
renew_copies() {
    stale=$(for pair in $copies; do ! "$1" "${pair#*=}" || echo "${pair%%=*}"; done)
    [ -n "$stale" ] || return 1
    # A running server would not notice that they are gone.
    shut_down
    for name in $stale; do rm -rf "$external/@$name.marker" "${external:?}/$name"; done
}

# Under a kept server only XLA and the dependency are checked out anew. Before a new one, anything may have changed.
may_have_changed() {
    server_is_kept || return 0
    case $(realpath "${1:+$external/}${1:-.}" 2>/dev/null)/ in
    "$(realpath "$XLA_DIR")"/* | "$(realpath "${DEPENDENCY_DIR:-$XLA_DIR}")"/*) ;;
    *) return 1 ;;
    esac
}

was_fetched_again() {
    server_is_kept && [ -n "$(find "$external/@$1.marker" -newer "$report/analysing" 2>/dev/null)" ]
}
