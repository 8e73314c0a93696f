"""The ways to keep an owner's pods from running until it has quota. Each is a `Hold`.

Whatever lets a pod run begins with a conditional write to the owner, so that the fence can void it.
"""

from collections.abc import Callable
from typing import Any

from worker.holds.gate import Gate
from worker.holds.own_gate import OwnGate
from worker.holds.pod_gate import PodGate
from worker.holds.suspend import Suspend
from worker.holds.value import Value
from worker.unit.unit import Hold

# By their field under a declaration's `hold`, whose value each is made from, as plain YAML.
HOLDS: dict[str, Callable[[Any], Hold]] = {
    "suspend": Suspend,
    "value": Value,
    "gate": Gate,
    "podGate": PodGate,
    "ownGate": OwnGate,
}
