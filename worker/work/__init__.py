"""The worker role: it takes keys from Redis, and carries out what `decide` says. Start at `passes.py`.

What must stay true:

- Two workers may have the same key, and either may pause for any time. So every write is conditional.
- An entry is acknowledged only once its pass has ended, and no key is given up after some number of tries.
- One key's fault delays no other.
"""
