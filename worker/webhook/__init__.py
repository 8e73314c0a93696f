"""The admission webhook: it holds new jobs, and refuses writes that would jump the queue.

Start at `reviewer.py`. What must stay true:

- It only reads from the cluster, and keeps no state that another replica would lack.
- Reviewing an object twice changes no more than reviewing it once.
- A write is refused only for what it changes, and each refusal gives its remedy.
"""
