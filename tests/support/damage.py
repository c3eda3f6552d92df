"""The ways in which a disk spoils one of git's files."""

import os


def garble(path):
    path.unlink()
    path.write_bytes(b"\xff" * 64)


def cut_short(path):
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[:-6])


HARMS = {"garbled": garble, "cut short": cut_short, "lost": os.unlink}


def mirrored(state, object_id):
    """The file that holds an object in one of the mirrors."""
    [path] = state.glob(f"mirrors/*.git/objects/{object_id[:2]}/{object_id[2:]}")
    return path
