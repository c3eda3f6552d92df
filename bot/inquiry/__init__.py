"""From a bisection's record to its verdict, or to what is needed next.

The inquiry is straight-line code that is run from the top each time. Where it needs a trial or a piece of history
that the record lacks, it raises, and the coordinator gets that. So it keeps no state, and any crash can be resumed.
"""
