"""All that talks to the API server: credentials, requests, discovery and watches, on plain dicts.

What must stay true:

- A request that fails raises `KubeError`, whose text quotes no pod spec and no credential.
- A request may be sent twice, so every write is conditional or has a derived name.
- There is one list-then-watch, in `follow.py`.
"""
