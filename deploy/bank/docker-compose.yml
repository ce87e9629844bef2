# One bank's participant. It dials out, and publishes no port. See docs/deployment.md.
name: fedvigil-bank

services:
  participant:
    image: fedvigil:local
    pull_policy: never # build it: docker build -t fedvigil:local .
    command: [fedvigil, participant, serve]
    environment: [HTTPS_PROXY, NO_PROXY] # passed on from the host, if set
    volumes:
      - state:/state # the key and the ledger: back this up
      - ./participant.toml:/state/participant.toml:ro
      - ./data:/data:ro
    healthcheck: { test: [CMD, fedvigil, participant, health], interval: 30s, start_period: 300s }
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes: { state: {} }
