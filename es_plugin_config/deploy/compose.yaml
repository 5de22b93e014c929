# Two replicas that share a cache, in front of a cluster of yours. Name your index in compose.toml,
# and in the command of `warm` below.
#   export QD_UPSTREAM=https://search.example.com:9200
#   export QD_USERNAME=qd QD_PASSWORD=...
#   docker compose up --build --detach
name: qd

services:
  qd:
    build: &image
      context: ../..
      dockerfile: es_plugin_config/deploy/Dockerfile
    environment:
      QD_UPSTREAM: ${QD_UPSTREAM:?Set it to your cluster's URL}
      QD_CONFIG: /etc/qd/qd.toml
    volumes: &files
      - ./compose.toml:/etc/qd/qd.toml:ro
      - state:/var/lib/qd
    # One port for each replica, on loopback only. Other services here use http://qd:9210.
    ports:
      - 127.0.0.1:9210-9211:9210
    deploy:
      replicas: 2
    depends_on: [cache]
    restart: unless-stopped
    stop_grace_period: 35s

  # Builds the snapshot in the state volume, and keeps it in step with the cluster.
  warm:
    build: *image
    command: [warm, --follow, --index, docs]
    environment:
      QD_UPSTREAM: ${QD_UPSTREAM}
      QD_CONFIG: /etc/qd/qd.toml
      QD_USERNAME:
      QD_PASSWORD:
    volumes: *files
    depends_on: [cache]
    restart: unless-stopped

  cache:
    image: valkey/valkey:8
    command: [valkey-server, --maxmemory, 1gb, --maxmemory-policy, allkeys-lru]
    volumes:
      - cache:/data
    restart: unless-stopped

volumes:
  state:
  cache:
