# Lense on PostgreSQL and Redis. See docs/scaling.md.
name: lense

x-lense: &lense
  build: .
  restart: unless-stopped
  environment:
    LENSE_URL: ${LENSE_URL:-http://localhost:8000}
    LENSE_DATABASE_URL: postgresql://lense:${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD, letters and digits, in .env}@postgres/lense
    LENSE_REDIS_URL: redis://redis:6379/0
  volumes:
    - keys:/data
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  web:
    <<: *lense
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/ready')"]
      interval: 15s

  worker:
    <<: *lense
    command: [worker]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: lense
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, lense]
      interval: 2s
      retries: 30

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, ""] # needs no persistence
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  # docker compose --profile searxng up; then set web.searxng_url to http://searxng:8080
  searxng:
    image: searxng/searxng
    profiles: [searxng]
    restart: unless-stopped
    configs:
      - source: searxng
        target: /etc/searxng/settings.yml

configs:
  searxng:
    content: |
      use_default_settings: true
      server:
        secret_key: "${SEARXNG_SECRET:-reachable-only-from-the-other-services}"
        limiter: false
      search:
        formats: [html, json]

volumes:
  keys:
  database:
