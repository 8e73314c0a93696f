"""One module for each command. It imports what is heavy only when run, so that `--help` stays quick."""
