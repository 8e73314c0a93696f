"""`usher ui`. It has the viewer's credentials, so it listens on loopback, and every route wants a token."""
