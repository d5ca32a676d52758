# One node, with PostgreSQL and Temporal. In this folder:
#   printf 'POSTGRES_PASSWORD=%s\nDESKBELL_API_KEY=%s\n' "$(openssl rand -hex 16)" "$(openssl rand -hex 24)" > .env
#   docker compose up --build
name: deskbell

services:
  deskbell:
    build: { context: .., dockerfile: deploy/Dockerfile }
    env_file: .env
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./deskbell.toml:/desk/deskbell.toml:ro"]
    ulimits: { nofile: 65536 }
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
      temporal: { condition: service_started }

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: desk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, on which the server that sets a new database up does not listen.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "desk"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # The development server, in memory. Runs are in PostgreSQL, and one that Temporal has forgotten is woken again.
  temporal:
    image: temporalio/temporal:latest
    command: ["server", "start-dev", "--ip", "0.0.0.0", "--headless"]
    restart: unless-stopped

volumes:
  postgres:
