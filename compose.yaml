# Run docs/examples/deploy/make-secrets.sh once, then `docker compose up --build`.
name: kurier

services:
  kurier:
    build: .
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 60s # Requests and attempts that are under way finish first.
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8025:8025"] # The second is the inbox.
    environment:
      KURIER_PUBLIC_URL: ${KURIER_PUBLIC_URL:-http://localhost:8080}
      KURIER_DATABASE_URL_FILE: /run/secrets/database_url
      KURIER_ENCRYPTION_KEY_FILE: /run/secrets/encryption_key
      KURIER_SMTP_URL: smtp://127.0.0.1:1025
      KURIER_MAIL_FROM: Kurier <kurier@platform.example>
    secrets: [database_url, encryption_key]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    # PostgreSQL's default would log the values in a statement that fails.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic]
    environment:
      POSTGRES_USER: kurier
      POSTGRES_PASSWORD_FILE: /run/secrets/database_password
    secrets: [database_password]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kurier]
      interval: 2s
      retries: 30

  # Kurier sends mail without TLS only over loopback, so the inbox shares its network.
  mailpit:
    image: axllent/mailpit:v1.30.1
    restart: unless-stopped
    network_mode: service:kurier
    environment:
      MP_SMTP_BIND_ADDR: 127.0.0.1:1025
      MP_DISABLE_VERSION_CHECK: "true"

secrets:
  database_password: {file: secrets/database_password}
  database_url: {file: secrets/database_url}
  encryption_key: {file: secrets/encryption_key}

volumes:
  database:
