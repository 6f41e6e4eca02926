# Prometheus rules for the metrics of `kubewright reconcile`.
groups:
  - name: kubewright
    rules:
      - alert: KubewrightReconcilerNotRunning
        # A replacement is one pass, and may take a while.
        expr: absent(kubewright_reconcile_last_pass_timestamp_seconds) or time() - kubewright_reconcile_last_pass_timestamp_seconds > 3600
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The reconciler has ended no pass for an hour.}
      - alert: KubewrightReconcilerRefuses
        expr: kubewright_reconcile_refused == 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: The reconciler does nothing. Its log says why.}
      - alert: KubewrightReconcilerHoldsBack
        expr: kubewright_reconcile_held > 0
        for: 30m
        labels: {severity: critical}
        annotations: {summary: The cluster needs a person. `kubewright status` says why.}
      - alert: KubewrightNodeStaysUnhealthy
        expr: kubewright_unhealthy_nodes > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The pool {{ $labels.pool }} has had an unhealthy node for an hour."}
      - alert: KubewrightCertificatesExpire
        expr: kubewright_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: critical}
        annotations: {summary: Certificates end within two weeks.}
      - alert: KubewrightBackupNotTested
        expr: time() - kubewright_backup_tested_timestamp_seconds > 8 * 86400
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The newest backup does not restore, or none has been tested for over a week."}
