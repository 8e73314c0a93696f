"""The watcher role: it turns the cluster's changes into snapshots and queued keys in Redis.

What must stay true:

- It writes nothing to the cluster, decides nothing about a job, and keeps no object in memory.
- Any number run at once, as a second copy of a change does nothing.
- No change is dropped: it waits for Redis, and lists again where it may have missed one.
"""
