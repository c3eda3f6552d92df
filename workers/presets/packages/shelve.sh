# Sets the last environment aside, and takes back the one named $key if that was set aside before.
# A search returns to the same few environments, and making one costs more than a short test does.
shelf=$XLA_BISECT_OUT/shelved

# The file `.key` is the last part to arrive, so that a step that was killed halfway leaves nothing that is used.
set_aside() {
    place=$shelf/$(cat "$environment.key")
    rm -rf "$place" "$environment.key"
    mkdir -p "$place" && mv "$environment"* "$place" && : >"$place/.key"
}

take_back() {
    rm "$shelf/$key/.key" 2>/dev/null && mv "$shelf/$key"/* "$XLA_BISECT_OUT" && rmdir "$shelf/$key" || return
    # What was compiled from a checkout goes, as that may be at another commit now. Links to shared modules stay.
    find "$environment.bytecode" -type f -delete
}

[ ! -e "$environment.key" ] || set_aside
rm -rf "$environment"*
take_back || rm -rf "$environment"*
# shellcheck disable=SC2012
ls -t "$shelf" 2>/dev/null | tail -n +8 | while read -r oldest; do rm -rf "${shelf:?}/$oldest"; done
