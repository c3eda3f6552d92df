"""A bisection as it is stored: the request, the history read for it, its trials and its verdict.

Plain data, which imports no other part of `bot`.
"""
