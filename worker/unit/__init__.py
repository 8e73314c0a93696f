"""The words that the lifecycle, the holds and the kinds share: what is observed, and what can be done.

A unit is what Kueue admits as one. Everything here is immutable data.
"""
