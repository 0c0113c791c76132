# Start one service or the other, since a witness is worth nothing in the hands of the log's operator.
# A volume holds the server's keys and its store, so `down --volumes` ends that server for good.
name: anchorlog

x-server: &server
  image: anchorlog
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  ulimits:
    nofile: 65536

services:
  log:
    <<: *server
    command: [anchorlog, serve, .]
    environment:
      ANCHORLOG_LOG_LOG_LEVEL: info
    volumes: ['log:/var/lib/anchorlog']
    # This is plain HTTP, so put a TLS proxy in front of it.
    ports: ['127.0.0.1:7300:7300']
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7300/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      start_period: 1m

  witness:
    <<: *server
    command: [anchorlog-witness, serve, .]
    environment:
      ANCHORLOG_WITNESS_LOG_LEVEL: info
    volumes: ['witness:/var/lib/anchorlog']
    ports: ['127.0.0.1:7301:7301']
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7301/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      start_period: 1m

volumes:
  log:
  witness:
