# A PostgreSQL server on loopback, for the test of workers that share a study.

postgres_programs() { ls -d /usr/lib/postgresql/*/bin 2>/dev/null | sort -V | tail -1; }

start_postgres() {
  local as_root=sudo as_owner= port
  if ((EUID == 0)); then as_root= as_owner="runuser -u postgres --"; fi  # It refuses to be root.
  if [[ ! -x $(postgres_programs)/pg_ctl ]]; then
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq postgresql >/dev/null
  fi
  postgres_data=$(cd / && $as_owner mktemp -d -p /tmp)
  port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  (cd / && $as_owner "$(postgres_programs)/initdb" -U postgres -A trust "$postgres_data" >/dev/null)
  printf "listen_addresses = '127.0.0.1'\nport = %s\nunix_socket_directories = ''\n" "$port" \
    >>"$postgres_data/postgresql.conf"
  export POSTGRES_URL=postgresql+psycopg://postgres@127.0.0.1:$port/postgres
  export POSTGRES_CTL="env -C / $as_owner $(postgres_programs)/pg_ctl -s -w -D $postgres_data -l $postgres_data/log"
  $POSTGRES_CTL start
}

stop_postgres() {
  if [[ -n ${postgres_data:-} ]]; then
    ${POSTGRES_CTL:-true} stop -m immediate || true
    rm -rf "$postgres_data"
  fi
}
