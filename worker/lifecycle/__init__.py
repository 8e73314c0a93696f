"""From what is observed of a unit to the one next step. Start at `table.py`.

Nothing is remembered between decisions, so any step may be decided twice, by two workers at once.
"""
