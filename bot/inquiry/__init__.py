"""From a bisection's record to its verdict, or to what is needed next. Does no I/O.

The inquiry is straight-line code that is replayed from the top at every step, so any crash can be resumed. Its rules:

1. It reads only its `Case`: the record, the time and the slots on offer. The same case gives the same outcome.
2. It writes nothing. It raises what it lacks (see `signals`), and whoever catches that changes the record:
   the coordinator for trials and history, and `inquire` for the target and a machine's drift.
3. Whatever it asks for is in the record at the next replay, so that it never asks for the same thing twice.
4. A question that has been answered gets the same answer however many trials later questions add.
"""
