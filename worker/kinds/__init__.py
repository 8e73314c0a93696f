"""Declarations, and how they read an object as an `Owner`. What is particular to one kind is in its adapter.

Reading never raises for an object that does not fit: the `Owner` says so, and holds what could be read.
"""
