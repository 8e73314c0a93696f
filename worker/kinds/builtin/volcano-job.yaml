apiVersion: usher/v1
kind: JobKind
resource: jobs.batch.volcano.sh
podSets:
  - forEach: spec.tasks
    # Volcano's webhook, which runs after Usher's, gives that name to a task with none.
    nameFrom: 'item.?name.orValue("") != "" ? item.name : "default" + string(index)'
    template: template
    count: item.?replicas.orValue(0)
    ranks:
      podIndexLabel: volcano.sh/task-index
priorityClass: self.spec.?priorityClassName.orValue("")
hold:
  # Its templates cannot change, so a gate in them could never be taken out.
  podGate: {workload: whole}
pods:
  ownerLabel: volcano.sh/job-name
  podSetLabel: volcano.sh/task-spec
  stamp: true
ready: self.?status.?state.?phase.orValue("") == "Running"
succeeded: self.?status.?state.?phase.orValue("") == "Completed"
# An aborted job has no pods. If it is resumed, it is queued again.
failed: self.?status.?state.?phase.orValue("") in ["Failed", "Terminated", "Aborted"]
message: self.status.state.?message.orValue(self.status.state.phase)
warn:
  - when: >-
      ([self.spec] + self.spec.?tasks.orValue([])).exists(each, each.?policies.orValue([]).exists(policy,
        policy.?action.orValue("") in ["AbortJob", "TerminateJob", "CompleteJob"]
        && (policy.?events.orValue([]) + [policy.?event.orValue("")]).exists(event, event in ["PodEvicted", "*"])))
    because: a preemption deletes its pods, and its policy for PodEvicted then ends the job. RestartJob would not
