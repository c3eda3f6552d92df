# Prints the labels of $XLA_BISECT_TARGETS as this workspace spells them. They come from a log, perhaps of another
# Bazel (@@xla~//a:b, @@xla+//a:b, @@_main~ext~name//a:b) or of XLA's own CI (//xla/a:b).
named_tests() {
    xla=
    if [ "$workspace" != xla ]; then
        link=$(links_to "$XLA_DIR" | head -n 1)
        xla=@@${link##*/}
    fi
    for label in ${XLA_BISECT_TARGETS:-}; do
        path=${label#*//}
        name=$(echo "${label%%//*}" | sed -E 's/^@+//; s/^([^~+]*)[~+][^~+]*$/\1/; s/.*[~+]//')
        case $name in
        '' | _main) if [ -d "./${path%%:*}" ]; then echo "//$path"; else echo "$xla//$path"; fi ;;
        xla | local_xla) echo "$xla//$path" ;;
        *) echo "@$name//$path" ;;
        esac
    done
}
