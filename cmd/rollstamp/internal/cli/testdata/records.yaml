items:
  - metadata: {name: 01kdvdna00aaaaaaaaaaaaaaaa, namespace: shop}
    spec:
      workload: {kind: Deployment, name: web, uid: 5f1c}
      cause: Template
      generation: 4
      images: ["shop/web:1.1"]
      actor: {username: "ci\e[2J\nSucceeded\u202e", groups: [pipelines], fieldManager: kubectl-set}
      startedAt: "2026-01-01T00:00:00.000000Z"
    status:
      state: Superseded
      reason: Replaced
      message: bob replaced it with shop/web:1.2, in rollout 01kdvdnc00bbbbbbbbbbbbbbbb
      supersededBy: 01kdvdnc00bbbbbbbbbbbbbbbb
      finishedAt: "2026-01-01T00:00:02.500000Z"
      observedGeneration: 4
      pods: {wanted: 2, updated: 1, old: 2}
      problems:
        - &pull {type: ImagePull, reason: ErrImagePull, message: "not found\r\e[1A", pod: web-6b7f-x2, since: "2026-01-01T00:00:01.000000Z"}
      timeline:
        - {sequence: 1, time: "2026-01-01T00:00:00.000000Z", type: Started, state: Progressing, generation: 4}
        - {sequence: 2, time: "2026-01-01T00:00:00.200000Z", type: Progress, pods: {wanted: 2, updated: 1, old: 2}}
        - {sequence: 5, time: "2026-01-01T00:00:01.000000Z", type: ProblemAppeared, problem: *pull}
        - {sequence: 6, time: "2026-01-01T00:00:02.500000Z", type: StateChanged, state: Superseded, message: bob replaced it}
  - metadata: {name: 01kdvdp000cccccccccccccccc, namespace: shop}
    spec:
      workload: {kind: StatefulSet, name: db, uid: 77a0}
      cause: Adopted
      generation: 1
      images: ["shop/db:3", "shop/init:1"]
      startedAt: "2026-01-01T00:10:00.000000Z"
    status:
      state: Failed
      reason: ProgressDeadlineExceeded
      message: no progress for 10m0s, with 0 of 1 pod updated and available
      finishedAt: "2026-01-01T00:20:00.000000Z"
      recoveredAt: "2026-01-01T00:30:00.000000Z"
      observedGeneration: 2
      timeline:
        - {sequence: 1, time: "2026-01-01T00:10:00.000000Z", type: Started, state: Progressing, generation: 1}
        - {sequence: 2, time: "2026-01-01T00:25:00.000000Z", type: Joined, id: 01kdvdq000dddddddddddddddd, actor: {username: ann}, generation: 2}
        - {sequence: 3, time: "2026-01-01T00:30:00.000000Z", type: Recovered, message: 1 pod is updated and available}
