name: stayrank
pull: []

deployments:
  - name: nightly
    entrypoint: stayrank.flows.nightly:nightly
    parameters:
      config: "{{ $STAYRANK_CONFIG }}"
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    work_pool:
      name: stayrank

  - name: backfill
    entrypoint: stayrank.flows.backfill:backfill
    parameters:
      config: "{{ $STAYRANK_CONFIG }}"
    work_pool:
      name: stayrank
