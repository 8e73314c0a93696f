"""`usher demo`. What it shows is read back from the servers, and what it claims is checked."""
