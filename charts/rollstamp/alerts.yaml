groups:
  - name: rollstamp
    rules:
      - alert: RollstampWebhookDown
        expr: absent(rollstamp_build_info{component="webhook"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Rollstamp webhook replica is running.
          description: Writes go unstamped, strict namespaces refuse them, and no namespace can be deleted. Run rollstamp doctor.
      - alert: RollstampRecorderDown
        expr: absent(rollstamp_recorder_leading == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Rollstamp recorder is recording.
          description: Pipelines wait for their verdicts, and rollouts may end as Unknown. Run rollstamp doctor.
      - alert: RollstampCannotWrite
        expr: rollstamp_store_write_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Rollstamp cannot write its history.
          description: Nothing is recorded until its volume or database has room or is mended. Run rollstamp doctor.
      - alert: RollstampRecorderBehind
        expr: rollstamp_recorder_lag_seconds > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Rollstamp's recorder is {{ $value | humanizeDuration }} behind the cluster.
          description: Look for failing watches in its log, or give it more CPU.
      - alert: RollstampCannotRead
        expr: rollstamp_recorder_read_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Rollstamp's recorder cannot read from the cluster.
          description: Pipelines wait for their verdicts. Run rollstamp doctor, which names the read.
      - alert: RollstampRolloutsAwaitController
        expr: rollstamp_rollouts_awaiting_controller > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} rollouts are waiting for Kubernetes' controller manager or scheduler."
          description: Their deadlines and their pipelines wait too. Check that the control plane is healthy.
      - alert: RollstampUnstampedWrites
        expr: increase(rollstamp_unstamped_writes_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Writes to workloads were recorded with no actor.
          description: The API server did not reach Rollstamp's webhook in time. Run rollstamp doctor.
      - alert: RollstampAdmissionSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(rollstamp_admission_duration_seconds_bucket{webhook="stamp"}[10m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Stamping a write takes up to {{ $value | humanizeDuration }}.
          description: A write goes unstamped after 2 seconds. Give the webhook more CPU or replicas.
      - alert: RollstampVolumeFillingUp
        expr: rollstamp_volume_free_bytes / rollstamp_volume_size_bytes < 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The volume of Rollstamp's history has {{ $value | humanizePercentage }} left.
          description: Set recorder.retention.size, or enlarge the recorder's PersistentVolumeClaim.
      - alert: RollstampCertificateExpiring
        expr: rollstamp_certificate_expiry_timestamp_seconds - time() < 7 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A certificate of Rollstamp's expires in {{ $value | humanizeDuration }}.
          description: Its renewal is overdue. Run rollstamp doctor.
      - alert: RollstampSinkFailing
        expr: rollstamp_sink_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The sink {{ $labels.sink }} takes no messages.
          description: They wait in the journal. The recorder's log says why.
      - alert: RollstampNotificationsRefused
        expr: increase(rollstamp_notifications_total{result="refused"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The sink {{ $labels.sink }} has refused messages, which are not sent again.
          description: The recorder's log names each. Check the sink's URL and key.
