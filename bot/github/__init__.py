"""Everything that talks to GitHub: deliveries come in through `webhook`, and `bot` acts on them.

It changes a bisection only through `bot.queue`.
"""
