# A learner, two agents and a web page, until stopped. See docs/guides/fleet.md.
x-palpilot: &palpilot
  image: palpilot:${COMPOSE_PROJECT_NAME}
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  logging: {driver: local} # it rotates

x-player: &player
  <<: *palpilot
  depends_on: {keys: {condition: service_completed_successfully}}
  restart: on-failure # with --compose, bad input is no failure, so it does not restart for ever
  stop_grace_period: 3s
  working_dir: /files
  env_file: [{path: .env, required: false}] # any PALPILOT_* setting
  environment:
    PALPILOT_LOG_FORMAT: ${PALPILOT_LOG_FORMAT:-console}
    PALPILOT_PRESET: ${PALPILOT_PRESET:-}
    PALPILOT_ACCEPT_CHANGES: ${PALPILOT_ACCEPT_CHANGES:-}
    PALPILOT_METHOD: ${PALPILOT_METHOD:-}
    PALPILOT_GENERATIONS: ${PALPILOT_GENERATIONS:-0}

x-files: &files ${FILES:-./examples}:/files:ro # your own pilots, tasks and maps
x-health: &health {interval: 30s, timeout: 20s, retries: 2, start_period: 3m}

services:
  keys:
    <<: *palpilot
    build: .
    command: [keys, /keys]
    network_mode: none
    volumes: [keys:/keys, agent-keys:/keys/agent]

  learner:
    <<: *player
    command: --compose learner --bind tcp://0.0.0.0:5555 --dir /runs --keys /keys
    volumes: [run:/runs, keys:/keys:ro, learner-cache:/cache, *files]
    healthcheck: {<<: *health, test: [CMD, palpilot, health, /runs]}

  agent:
    <<: *player
    command: --compose agent --connect tcp://learner:5555 --keys /keys --set health_file=/tmp/well
    volumes: [agent-keys:/keys:ro, agent-cache:/cache, *files]
    healthcheck: {<<: *health, test: [CMD, palpilot, health, /tmp/well]}
    deploy: {replicas: 2}

  watch:
    <<: *player
    # The same port inside and out, so that the link which it logs is the one to open.
    command: >-
      --compose watch /runs --host 0.0.0.0 --port ${WATCH_PORT:-8016} --learner learner --keys /keys
    environment:
      WATCH_TOKEN: ${WATCH_TOKEN:-}
      PALPILOT_LOG_FORMAT: ${PALPILOT_LOG_FORMAT:-console}
    ports: ["127.0.0.1:${WATCH_PORT:-8016}:${WATCH_PORT:-8016}"]
    volumes: [run:/runs, agent-keys:/keys:ro, agent-cache:/cache, *files]
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen('http://127.0.0.1:${WATCH_PORT:-8016}/health')

  results: # docker compose run --rm results > results.zip
    <<: *palpilot
    profiles: [results]
    command: pack /runs
    network_mode: none
    volumes: [run:/runs, agent-cache:/cache]

volumes: {run: , keys: , agent-keys: , learner-cache: , agent-cache: }
