# Pointing Bazel at the commits under trial, and checking that it obeyed.

# Usage: for_each_override FUNCTION. Calls it with each repository's name and folder.
for_each_override() {
    [ "$workspace" = xla ] || "$1" xla "$XLA_DIR"
    [ -z "$dependency" ] || "$1" "$dependency" "$DEPENDENCY_DIR"
    for_each_project "$1"
}

# The same, for the projects between the consumer and XLA alone.
for_each_project() {
    [ "$workspace" != xla ] || return 0
    for pair in ${XLA_BISECT_VIA:-}; do "$1" "${pair%%=*}" "$VIA_DIR/${pair#*=}"; done
}

make_repository() {
    [ -e "$2/WORKSPACE" ] || [ -e "$2/WORKSPACE.bazel" ] || [ -e "$2/MODULE.bazel" ] || : >"$2/WORKSPACE"
}

# WORKSPACE obeys one flag and Bzlmod the other. Either may ignore a flag, or a wrong name, without a word.
override() {
    add_options build "--override_repository=$1=$2" "--override_module=$1=$2"
    override_canonical_names "$@"
}

# Not for a warm server, which would not notice. It has seen no other tree of the consumer, so its links still count.
forget_earlier_builds() {
    ! server_is_kept || return 0
    for_each_override remove_links
    other_copies_of_xla | while read -r copy; do rm -rf "$copy"; done
}

remove_links() {
    links_to "$2" | while read -r link; do rm "$link"; done
}

# A repository made by a module extension answers only to its long name, such as xla++llvm+llvm-raw.
# That name shows in Bazel's folders, or in its complaint where the pinned archive cannot be fetched or patched.
override_canonical_names() {
    {
        for repository in "$external"/*[+~]"$1"; do [ ! -d "$repository" ] || echo "${repository##*/}"; done
        sed -n "s/.*during the fetch of repository '\([A-Za-z0-9_.+~-]*[+~]$1\)'.*/\1/p" "$report/analysis.log" 2>/dev/null
    } | while read -r name; do
        option=--override_repository=$name=
        grep -qF -e "$option" "$bazelrc" || add_options build "$option$2"
    done
}

# Newer Bazels refuse the flag that does not apply.
adapt_override() {
    ! grep -qE "nonexistent module\(s\):.* $1(,|\$)" "$report/analysis.log" || drop_option "--override_module=$1="
    ! grep -qF "no repository visible as '@$1'" "$report/analysis.log" || drop_option "--override_repository=$1="
    override_canonical_names "$@"
}

# Bazel links a repository when it first needs it. Old links are removed, so a link proves use by this build.
links_to() {
    for repository in "$external"/*; do
        if [ -L "$repository" ] && [ "$repository" -ef "$1" ]; then echo "$repository"; fi
    done
}

other_copies_of_xla() {
    for repository in "$external"/*; do
        if [ -d "$repository/xla/pjrt" ] && ! [ "$repository" -ef "$XLA_DIR" ]; then echo "$repository"; fi
    done
}

# A failed analysis may not have got as far as the candidate, which is no fault of the override.
check_overrides() {
    if [ "$workspace" != xla ] && [ -z "$(links_to "$XLA_DIR")" ]; then
        copy=$(other_copies_of_xla | head -n 1)
        [ -z "$copy" ] || stop xla-ignored "Bazel fetched another XLA as @${copy##*/}"
        ! line=$(line_of analysis 'Error downloading .*/xla/archive/') || stop xla-ignored "$line"
        [ "$analysis" != 0 ] || stop xla-ignored "$targets took nothing from $XLA_DIR"
    fi
    if [ -n "$dependency" ] && [ "$analysis" = 0 ] && [ -z "$(links_to "$DEPENDENCY_DIR")" ]; then
        stop dependency-ignored "$targets took nothing from @$dependency"
    fi
    [ "$analysis" != 0 ] || for_each_project check_project
}

check_project() {
    [ -n "$(links_to "$2")" ] || stop via-ignored "$targets took nothing from @$1"
}
