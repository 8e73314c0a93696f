"""The `usher` command: options, and the wiring of the other packages. No rule about jobs lives here.

Commands, options and JSON output keep working in later releases. A fault that the user can mend is one line.
"""
