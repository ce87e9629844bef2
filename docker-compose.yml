# A whole consortium on one machine: `docker compose up --build` trains a model on generated data.
# A real bank copies deploy/bank instead.
name: fedvigil

x-service: &service
  build: { context: ., target: service }
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-coordinator: &coordinator
  <<: *service
  environment:
    FEDVIGIL_COORDINATOR__URL: https://coordinator:8470
    FEDVIGIL_COORDINATOR__DATABASE: postgresql://coordinator@database/consortium
    FEDVIGIL_COORDINATOR__DATABASE_PASSWORD_FILE: /secrets/database-password
  volumes: ["coordinator:/state", "secrets:/secrets:ro"]
  networks: [consortium, storage]

x-bank: &bank
  <<: *service
  command: [fedvigil, participant, serve]
  environment:
    FEDVIGIL_PARTICIPANT__DATA: data/source.toml
    FEDVIGIL_PARTICIPANT__INVITATION: invitation.txt
    FEDVIGIL_PARTICIPANT__POLICY__POPULATION: accounts
    FEDVIGIL_PARTICIPANT__POLICY__UNIT_COLUMN: account
  healthcheck: { test: [CMD, fedvigil, participant, health], interval: 10s, start_period: 120s }
  depends_on:
    invite: { condition: service_completed_successfully }
  networks: [consortium]
  restart: unless-stopped

services:
  prepare:
    <<: *service
    build: { context: ., target: example }
    command: [python, /example/prepare.py, /secrets/database-password, /state, /banks/north, /banks/south, /banks/west]
    environment: { ACCOUNTS: "90000" }
    volumes: ["coordinator:/state", "secrets:/secrets", "north:/banks/north", "south:/banks/south", "west:/banks/west"]
    network_mode: none

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: coordinator
      POSTGRES_DB: consortium
      POSTGRES_PASSWORD_FILE: /secrets/database-password
    volumes: ["database:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    # Over TCP: while it is first set up, the server answers on its socket only.
    healthcheck: { test: [CMD, pg_isready, -h, 127.0.0.1, -U, coordinator, -d, consortium], interval: 3s, retries: 40 }
    depends_on:
      prepare: { condition: service_completed_successfully }
    networks: [storage]
    restart: unless-stopped

  init:
    <<: *coordinator
    command: [fedvigil, coordinator, init]
    depends_on:
      database: { condition: service_healthy }

  coordinator:
    <<: *coordinator
    command: [fedvigil, coordinator, serve]
    ports: ["127.0.0.1:8470:8470"]
    healthcheck: { test: [CMD, fedvigil, coordinator, health], interval: 10s, start_period: 60s }
    depends_on:
      init: { condition: service_completed_successfully }
    restart: unless-stopped

  invite:
    <<: *service
    build: { context: ., target: example }
    command: [python, /example/invite.py, /state/operator.json, /banks/north, /banks/south, /banks/west]
    volumes: ["coordinator:/state:ro", "north:/banks/north", "south:/banks/south", "west:/banks/west"]
    depends_on:
      coordinator: { condition: service_healthy }
    networks: [consortium]

  north: { <<: *bank, volumes: ["north:/state"] }
  south: { <<: *bank, volumes: ["south:/state"] }
  west: { <<: *bank, volumes: ["west:/state"] }

  train:
    <<: *service
    command: [fedvigil, run, create, schema.json, --privacy-unit, customer, --watch]
    volumes: ["coordinator:/state:ro"]
    depends_on:
      north: { condition: service_healthy }
      south: { condition: service_healthy }
      west: { condition: service_healthy }
    networks: [consortium]

networks:
  consortium:
  storage: { internal: true }

volumes: { secrets: {}, database: {}, coordinator: {}, north: {}, south: {}, west: {} }
