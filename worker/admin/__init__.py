"""The commands that check an installation, make its Secrets and take it out: doctor, secrets and uninstall.

Doctor stores nothing. The other two are safe to run twice, and none is needed for a job to run.
"""
