# The service on one machine. `./configure` writes the .env and settings/ that it reads; see docs/operations.md.

x-container: &container
  image: ${XLA_BISECT_IMAGE:-xla-bisect}
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  logging:
    driver: json-file
    options: {max-size: 20m, max-file: "5"}

x-client: &client
  <<: *container
  depends_on:
    redis: {condition: service_healthy}

x-addresses: &addresses
  XLA_BISECT_CONFIG: /etc/xla-bisect/xla-bisect.toml
  XLA_BISECT_REDIS_URL: redis://:${REDIS_PASSWORD:?run ./configure first}@redis:6379/0
  XLA_BISECT_GITHUB_URL: ${XLA_BISECT_GITHUB_URL:-}
  REQUESTS_CA_BUNDLE: ${CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}
  GIT_SSL_CAINFO: ${CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}

x-checks: &checks
  interval: 15s
  timeout: 20s
  start_period: 60s

services:
  redis:
    <<: *container
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # The settings go in on standard input, since anyone on the machine can read a process's arguments.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass "$$REDISCLI_AUTH"
        dir /var/lib/xla-bisect
        appendonly yes
        save ""
        END
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./configure first}
    volumes:
      - redis:/var/lib/xla-bisect
    healthcheck:
      <<: *checks
      interval: 3s
      test: redis-cli ping | grep -q PONG

  receiver:
    <<: *client
    command: xla-bisect serve --no-control --host 0.0.0.0 --port 8080
    environment:
      <<: *addresses
      XLA_BISECT_WEBHOOK_SECRET: ${XLA_BISECT_WEBHOOK_SECRET:?run ./configure first}
      XLA_BISECT_PAGE_TOKEN: ${XLA_BISECT_PAGE_TOKEN:-}
    ports:
      - ${LISTEN:-127.0.0.1:8080}:8080
    volumes:
      - ./settings:/etc/xla-bisect:ro
    healthcheck:
      <<: *checks
      test: [CMD, xla-bisect-health, receiver]

  # The only part that can write to GitHub.
  control:
    <<: *client
    command: xla-bisect worker --control
    environment:
      <<: *addresses
      XLA_BISECT_WEBHOOK_SECRET: ${XLA_BISECT_WEBHOOK_SECRET:?run ./configure first}
      XLA_BISECT_GITHUB_TOKEN: ${XLA_BISECT_GITHUB_TOKEN:-}
      XLA_BISECT_GITHUB_APP_ID: ${XLA_BISECT_GITHUB_APP_ID:-}
      XLA_BISECT_GITHUB_APP_KEY: ${XLA_BISECT_GITHUB_APP_KEY:-}
      XLA_BISECT_FETCH_TOKEN: ${XLA_BISECT_FETCH_TOKEN:-}
    volumes:
      - ./settings:/etc/xla-bisect:ro
      - control:/var/lib/xla-bisect
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      test: [CMD, xla-bisect-health, control]

  # Workers start each trial as a container beside their own and give it a GPU by id, so they need none themselves.
  worker:
    <<: *client
    command: xla-bisect worker
    deploy:
      replicas: ${WORKERS:-1}
    environment:
      <<: *addresses
      XLA_BISECT_FETCH_TOKEN: ${XLA_BISECT_FETCH_TOKEN:-}
      DOCKER_CONFIG: /etc/docker-logins
      # Trials get it only where the config lists it in `secrets`. Add their other secrets here.
      REMOTE_CACHE_HEADER: ${REMOTE_CACHE_HEADER:-}
    group_add:
      - ${DOCKER_GID:?run ./configure first}
    volumes:
      - ./settings:/etc/xla-bisect:ro
      - ./docker-logins:/etc/docker-logins:ro
      - workers:/var/lib/xla-bisect
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    # Stopping lets the trial in hand finish.
    stop_grace_period: 5h
    healthcheck:
      <<: *checks
      test: [CMD, xla-bisect-health, worker]

volumes:
  redis:
  control:
  workers:
