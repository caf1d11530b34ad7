# Untested: no container engine has run this. docs/guides/server.md says how it is meant to be used.
name: erstwhile

services:
  erstwhile:
    build: .
    restart: unless-stopped
    depends_on:
      database:
        condition: service_healthy
    environment:
      ERSTWHILE_DATABASE_URL: postgresql://erstwhile@database/erstwhile
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, for example in a file named .env}
    # On loopback only: a proxy or a tunnel on this machine provides the TLS.
    ports:
      - 127.0.0.1:7342:7342
    configs:
      - source: settings
        target: /data/config.toml
    volumes:
      - home:/data

  database:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: erstwhile
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, erstwhile]
      interval: 5s
    volumes:
      - database:/var/lib/postgresql

configs:
  settings:
    content: |
      [http]
      url = "${PUBLIC_URL:-http://localhost:7342}"
      # What comes through the published port arrives from the gateway of a private network.
      proxies = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]

volumes:
  home:
  database:
