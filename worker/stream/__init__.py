"""All that talks to Redis: watchers' snapshots, and the streams of keys that workers read.

What must stay true:

- Redis holds nothing that a new listing cannot bring back, and a watcher notices any lost write.
- It holds no pod spec, and no error repeats its login.
- Every script is safe to run twice, and sends only the commands of the documented ACL.
- A change that comes after a worker has read a key's snapshots earns that key another pass.
- resourceVersions are compared exactly, and only within one resource.
"""
