# A learner, two agents and a web page, until stopped. See docs/fleet.md.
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
  restart: on-failure
  stop_grace_period: 3s
  working_dir: /files
  env_file: [{path: .env, required: false}] # any PALPILOT_* setting
  environment:
    PALPILOT_LOG_FORMAT: ${PALPILOT_LOG_FORMAT:-console}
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
    command: [learner, --bind, "tcp://0.0.0.0:5555", --dir, /runs, --keys, /keys]
    volumes: [run:/runs, keys:/keys:ro, learner-cache:/cache, *files]
    healthcheck: {<<: *health, test: [CMD, palpilot, health, /runs]}

  agent:
    <<: *player
    command: [agent, --connect, "tcp://learner:5555", --keys, /keys, --set, health_file=/tmp/well]
    volumes: [agent-keys:/keys:ro, agent-cache:/cache, *files]
    healthcheck: {<<: *health, test: [CMD, palpilot, health, /tmp/well]}
    deploy: {replicas: 2}

  watch:
    <<: *player
    command: [watch, /runs, --host, 0.0.0.0, --port, "8016", --learner, learner, --keys, /keys]
    environment: {WATCH_TOKEN: "${WATCH_TOKEN:-}"}
    ports: ["127.0.0.1:${WATCH_PORT:-8016}:8016"]
    volumes: [run:/runs, agent-keys:/keys:ro, agent-cache:/cache, *files]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8016/health')"]

volumes: {run: , keys: , agent-keys: , learner-cache: , agent-cache: }
