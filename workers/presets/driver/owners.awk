# Reads the text of `bazel aquery`, and prints the targets that $XLA_BISECT_TARGETS and $XLA_BISECT_FILES mean.
# A file counts only if none of the labels has it: the log lacked its label, or this commit has it in another target.

# "package:name". The repository is left out, since every Bazel and every consumer has its own name for it.
function short(label,    parts) {
    if (label !~ /\/\//) return ":" substr(label, match(label, /[^@]/))
    sub(/^[^\/]*\/\//, "", label)
    return label ~ /:/ ? label : label ":" parts[split(label, parts, "/")]
}

function ends_with(path, end) {
    return substr("/" path, length(path) - length(end) + 1) == "/" end
}

function finish_action(    i) {
    if (target == "") return
    if (short(target) in named) chosen[target]
    for (i in files) {
        if (!ends_with(files[i], file) && !ends_with(file, files[i])) continue
        if (short(target) in named) covered[i]
        else owners[i] = owners[i] " " target
    }
    target = ""
}

BEGIN {
    split(ENVIRON["XLA_BISECT_TARGETS"], labels, " ")
    for (i in labels) named[short(labels[i])]
    split(ENVIRON["XLA_BISECT_FILES"], files, " ")
}

# As in: action "Compiling xla/service/a.cc", with single quotes.
/^[^ ]/ { finish_action(); file = $3; sub(/\047$/, "", file) }
/^  Target: / { target = $2 }
# Building a target does not run the actions that an aspect adds to it.
/^  AspectDescriptors: / { target = "" }

END {
    finish_action()
    for (i in owners) if (!(i in covered)) for (n = split(owners[i], found, " "); n; n--) chosen[found[n]]
    for (target in chosen) print target
}
