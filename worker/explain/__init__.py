"""Why a job waits, runs or failed, for `usher explain`, `ui` and `resolve`. Start at `answers.py`.

What must stay true:

- It only reads, and needs neither Redis nor a running Usher. What it may not read becomes a note.
- Usher's next step comes from `decide`. This package words it, and has no lifecycle of its own.
- Text from the cluster stays text, in a terminal and in a page.
"""
