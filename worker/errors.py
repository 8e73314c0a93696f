class UsherError(Exception):
    """A fault that the user can mend. Its text names the cause and the remedy, and needs no traceback."""
