# `stayrank up` registers these deployments, with the schedule in stayrank.toml.
# `prefect deploy --all` registers them as written, for the stayrank.toml in the current folder
# or the file named by STAYRANK_CONFIG. It needs a process work pool called stayrank.
name: stayrank

build:
  - stayrank.flows.hosting.deploy.prepare:
      id: project

# Workers import the installed package, so there is no code to pull.
pull: []

definitions:
  nightly_queue: &nightly_queue
    name: stayrank
    work_queue_name: nightly
    job_variables: &job
      env:
        DO_NOT_TRACK: "1"
        PREFECT_SERVER_ANALYTICS_ENABLED: "false"
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
  one_at_a_time: &one_at_a_time
    limit: 1
    collision_strategy: ENQUEUE

deployments:
  - name: nightly
    entrypoint: stayrank.flows.nightly:nightly
    parameters:
      config: "{{ project.config }}"
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    concurrency_limit: *one_at_a_time
    work_pool: *nightly_queue

  - name: backfill
    entrypoint: stayrank.flows.backfill:backfill
    parameters:
      config: "{{ project.config }}"
    concurrency_limit: *one_at_a_time
    work_pool:
      name: stayrank
      work_queue_name: backfill
      job_variables: *job

  - name: surveys
    entrypoint: stayrank.flows.surveys:surveys
    parameters:
      config: "{{ project.config }}"
    concurrency_limit: *one_at_a_time
    work_pool: *nightly_queue

  - name: patterns
    entrypoint: stayrank.flows.patterns:patterns
    parameters:
      config: "{{ project.config }}"
    concurrency_limit: *one_at_a_time
    work_pool: *nightly_queue
