"""Where a Workload stands in Kueue's queues: its size, its place, the quota, and whether it can ever run.

Start at `standing.py`. What must stay true:

- It is pure, and one Workload's answer costs the same however many others there are.
- It says "never" only where Kueue's scheduler would agree. What is out of sight may be in the job's favour.
- It invents no start time.
"""
