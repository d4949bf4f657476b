# Groningen on one host, with a sample pipeline. `docker compose up` prints a link to the console.
# See docs/deploying.md.
name: groningen

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-image: &image
  image: ${GRONINGEN_IMAGE:-groningen:local}
  # The `password` service builds it.
  pull_policy: never

x-service: &service
  <<: [*confined, *image]
  init: true
  restart: unless-stopped
  # Longer than an executor's --drain-time.
  stop_grace_period: 35s
  entrypoint:
    - sh
    - -ec
    - |
      GRONINGEN_REDIS="redis://:$$(cat /secrets/redis-password)@redis:6379" exec groningen serve \
        --listen=0.0.0.0:7000 --port=8080 --unsafe-no-tls "$$@"
    - serve
  environment:
    GRONINGEN_OTEL_EXPORTER_OTLP_ENDPOINT: ${GRONINGEN_OTLP_ENDPOINT:-}
  working_dir: /tmp
  tmpfs: [/tmp]
  volumes: [&secrets secrets:/secrets:ro]
  depends_on:
    redis: {condition: service_healthy}
  healthcheck:
    test:
      - CMD
      - python3
      - -Sc
      - |
        import http.client, sys
        service = http.client.HTTPConnection("127.0.0.1:8080")
        service.request("GET", "/healthz")
        sys.exit(service.getresponse().status != 200)
    interval: 5s
    start_period: 1m

services:
  # Makes Redis's password at the first start, and ends.
  password:
    <<: [*confined, *image]
    build: {context: ., dockerfile: deploy/Dockerfile}
    network_mode: none
    entrypoint:
      - sh
      - -ec
      - test -s redis-password || python3 -c 'import secrets; print(secrets.token_hex())' >redis-password
    volumes: [secrets:/var/lib/groningen]

  redis:
    <<: *confined
    image: ${REDIS_IMAGE:-redis:7.4-bookworm}
    user: "999:999"
    restart: unless-stopped
    # Settings on standard input keep the password out of the list of processes.
    entrypoint:
      - sh
      - -ec
      - |
        exec redis-server - <<SETTINGS
        requirepass $$(cat /secrets/redis-password)
        dir /data
        save ""
        appendonly yes
        appendfsync always
        maxmemory-policy noeviction
        SETTINGS
    volumes: [*secrets, redis:/data]
    depends_on:
      password: {condition: service_completed_successfully}
    healthcheck:
      test: test "$$(REDISCLI_AUTH=$$(cat /secrets/redis-password) redis-cli ping)" = PONG
      interval: 2s
      start_period: 1m

  console:
    <<: *service
    # No service calls a console, so its name is only for the link that it prints.
    command: [console, --advertise=127.0.0.1, --config=/sample.yaml]
    ports: ["127.0.0.1:${GRONINGEN_PORT:-8080}:8080"]
    # The operator's token is kept there.
    working_dir: /var/lib/groningen
    volumes:
      - *secrets
      - console:/var/lib/groningen
      - ./deploy/compose/sample.yaml:/sample.yaml:ro

  executor:
    <<: *service
    command: [executor, --driver=command, --folder=/opt/groningen/jobs]
    # Its state folder is its identity, so there can be only one of this service.
    working_dir: /var/lib/groningen
    volumes: [*secrets, executor:/var/lib/groningen]

  extractor: {<<: *service, command: [extractor]}
  generator: {<<: *service, command: [generator]}
  hypothesizer: {<<: *service, command: [hypothesizer]}
  validator: {<<: *service, command: [validator]}

  collector:
    <<: *confined
    profiles: [telemetry]
    image: otel/opentelemetry-collector:0.120.0
    restart: unless-stopped
    volumes: [./deploy/compose/collector.yaml:/etc/otelcol/config.yaml:ro]

volumes:
  console:
  executor:
  redis:
  secrets:
