"""Settings, presets and the base of stored values. Imports nothing of `bot` or `workers`."""

from config import moved

moved.install()
