# Two brokers with one store, and two processes of one plugin that each connect to both.
# Hosts on this machine use HOOKGATE_ADDRESS=localhost:7443,localhost:7444.
name: hookgate

x-container: &container
  image: hookgate:0.1.0
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-broker: &broker
  <<: *container
  volumes:
    - ./hookgate.toml:/etc/hookgate/hookgate.toml:ro
  secrets:
    - { source: broker.pem, target: /etc/hookgate/secrets/broker.pem }
    - { source: broker.key, target: /etc/hookgate/secrets/broker.key }
    - { source: agent.token, target: /etc/hookgate/secrets/agent.token }
    - { source: ops.token, target: /etc/hookgate/secrets/ops.token }
    - { source: block_commands.token, target: /etc/hookgate/secrets/block_commands.token }
    - { source: store.url, target: /etc/hookgate/secrets/store.url }
  networks: [default, store]
  depends_on:
    store: { condition: service_healthy }
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import http.client
        connection = http.client.HTTPConnection("127.0.0.1:9090")
        connection.request("GET", "/readyz")
        raise SystemExit(connection.getresponse().status != 200)
    interval: 5s
    start_period: 30s

services:
  broker-a:
    <<: *broker
    ports: ["127.0.0.1:7443:7443"]

  broker-b:
    <<: *broker
    ports: ["127.0.0.1:7444:7443"]

  # Only the brokers are on its network.
  store:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: hookgate
      POSTGRES_PASSWORD_FILE: /run/secrets/store.password
    secrets: [store.password]
    volumes: ["store:/var/lib/postgresql/data"]
    networks: [store]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hookgate]
      interval: 5s
      start_period: 30s

  # No depends_on: a broker is not healthy until this has connected to it.
  block-commands:
    <<: *container
    command: [python, /opt/plugins/block_commands.py]
    deploy:
      replicas: 2
    environment:
      HOOKGATE_ADDRESS: broker-a:7443,broker-b:7443
      HOOKGATE_TOKEN_FILE: /run/secrets/block_commands.token
      HOOKGATE_CA_FILE: /run/secrets/ca.pem
    secrets: [block_commands.token, ca.pem]

networks:
  default:
  store: { internal: true }

volumes:
  store:

secrets:
  ca.pem: { file: secrets/ca.pem }
  broker.pem: { file: secrets/broker.pem }
  broker.key: { file: secrets/broker.key }
  agent.token: { file: secrets/agent.token }
  ops.token: { file: secrets/ops.token }
  block_commands.token: { file: secrets/block_commands.token }
  store.password: { file: secrets/store.password }
  store.url: { file: secrets/store.url }
