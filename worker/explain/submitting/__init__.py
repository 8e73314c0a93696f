"""`usher explain --submit`: what would become of a job that does not exist yet. Start at `answers.py`.

It creates nothing. Its one request that is not a read is a dry run.
"""
