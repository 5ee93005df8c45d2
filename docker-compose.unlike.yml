# Four unlike agents, each with one arena. The learner gives each a pilot that suits it.
#   docker compose -f docker-compose.unlike.yml up
name: palpilot-unlike

x-agent: &agent
  extends: {file: docker-compose.yml, service: agent}
  deploy: {replicas: 1}

services:
  keys:
    extends: {file: docker-compose.yml, service: keys}

  learner:
    extends: {file: docker-compose.yml, service: learner}
    environment: {PALPILOT_PRESET: strong, PALPILOT_START: ace}

  watch:
    extends: {file: docker-compose.yml, service: watch}

  plain:
    <<: *agent
    environment: {PALPILOT_NAME: plain, PALPILOT_ARENAS: 1}

  lagging:
    <<: *agent
    environment: {PALPILOT_NAME: lagging, PALPILOT_ARENAS: 1, PALPILOT_LIVE__LAG: 3}

  walled:
    <<: *agent
    environment: {PALPILOT_NAME: walled, PALPILOT_ARENAS: 1, PALPILOT_LIVE__MAP: pinwheel}

  damaged: # its engine loses nearly half its power after a minute
    <<: *agent
    environment: {PALPILOT_NAME: damaged, PALPILOT_ARENAS: 1, PALPILOT_SCHEDULE__60S__POWER: 25}

volumes: {run: , keys: , agent-keys: , learner-cache: , agent-cache: }
