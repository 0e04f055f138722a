# Example Prometheus alert rules. docs/monitoring.md describes the metrics.
# "page" means that webhooks are being turned away or figures are going stale.
groups:
  - name: pledger
    rules:
      - alert: PledgerDown
        expr: up{job="pledger"} == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses Prometheus's token."

      - alert: PledgerCannotTakeWebhooks
        expr: sum by (provider) (increase(pledger_webhook_answers_total{code="503"}[10m])) > 0
        for: 15m
        labels: {severity: page}
        annotations:
          summary: "Webhooks from {{ $labels.provider }} get 503. The log's 'refused a webhook' says why. Providers retry for a limited time."

      # Anyone can send a bad signature, so this also asks that nothing gets through.
      - alert: PledgerRefusesEverySignature
        expr: >-
          sum by (provider) (increase(pledger_webhook_answers_total{code="401"}[1h])) > 2
          unless sum by (provider) (increase(pledger_webhook_answers_total{code="200"}[1h])) > 0
        for: 30m
        labels: {severity: page}
        annotations:
          summary: "No webhook from {{ $labels.provider }} passes verification. Check its secret and this machine's clock."

      - alert: PledgerBrokerAway
        expr: pledger_view_ready unless on (job, instance) pledger_lag_records
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the broker."

      - alert: PledgerFallingBehind
        expr: max by (stage) (min_over_time(pledger_lag_records[15m])) > 1000
        for: 15m
        labels: {severity: page}
        annotations:
          summary: "The {{ $labels.stage }} stage has a lasting backlog. An import or a reprocess can explain it."

      # A small ledger never builds a backlog of a thousand.
      - alert: PledgerProcessorStalled
        expr: >-
          max(min_over_time(pledger_lag_records{stage="events"}[10m])) > 0
          unless sum(increase(pledger_processor_commit_seconds_count[10m])) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Events are waiting and no processor commits any. They are safe, but no figure moves.

      - alert: PledgerViewLoading
        expr: pledger_view_ready == 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "The API and the console on {{ $labels.instance }} still answer 503."

      - alert: PledgerProcessorFault
        expr: sum by (kind) (increase(pledger_processor_faults_total[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The processor went past a fault of the kind {{ $labels.kind }}. Run pledger verify."

      - alert: PledgerProcessorRestarting
        expr: increase(pledger_processor_restarts_total[30m]) > 5
        labels: {severity: ticket}
        annotations:
          summary: "The processor on {{ $labels.instance }} keeps restarting. Its log says why."

      # Unreadable events stay until a release can read them, so only new ones alert.
      - alert: PledgerUnreadableEvents
        expr: max(delta(pledger_unreadable_events{mode="live"}[6h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: New events could not be interpreted. The console's Needs attention page gives the reasons.

      # Set this to a few times the longest silence that is normal for you.
      - alert: PledgerProviderQuiet
        expr: time() - (max by (provider) (pledger_last_webhook_timestamp_seconds) > 0) > 3 * 86400
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.provider }} has sent nothing for three days. Check the webhook in its dashboard."

      - alert: PledgerReconciliationFailing
        expr: >-
          sum by (provider) (increase(pledger_reconcile_runs_total{outcome!="complete"}[6h])) > 0
          unless sum by (provider) (increase(pledger_reconcile_runs_total{outcome="complete"}[6h])) > 0
        for: 3h
        labels: {severity: ticket}
        annotations:
          summary: "No reconciliation with {{ $labels.provider }} completes. Read its latest report."

      - alert: PledgerReconciliationStale
        expr: time() - max by (provider) (pledger_reconcile_last_complete_timestamp_seconds) > 86400
        labels: {severity: ticket}
        annotations:
          summary: "The last complete reconciliation with {{ $labels.provider }} began over a day ago."

      - alert: PledgerUnresolvedDifferences
        expr: max by (provider) (pledger_reconcile_unresolved_differences) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The ledger and {{ $labels.provider }} disagree, and a correction did not help. Read the latest report."

      - alert: PledgerNoticesFailing
        expr: max(pledger_notices_failed) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: The endpoint does not take notices. Mend it, and run pledger notices retry.
