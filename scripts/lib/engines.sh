# Provides a working Docker and a working Podman.

source "$ROOT/scripts/lib/packages.sh"

PRIVATE_DOCKER=/run/sandbridge-dev

docker_works() { docker version >/dev/null 2>&1; }

# Uses the machine's engine. Where there is none, scripts share a private one, which the last to end stops.
use_docker() {
  docker_works && return
  [[ -z ${DOCKER_HOST:-} ]] || die "no Docker engine answers at $DOCKER_HOST" "start it, or unset DOCKER_HOST"
  is_linux || die "no Docker engine answers" "start Docker Desktop, OrbStack or Colima"
  need_system dockerd docker.io iptables
  docker_works && return
  [[ ! -S /var/run/docker.sock || -w /var/run/docker.sock ]] ||
    die "you may not use this machine's Docker engine" "join the group docker, and log in again"

  export DOCKER_HOST=unix://$PRIVATE_DOCKER/docker.sock
  mkdir -p "$CACHE/locks"
  exec 8>"$CACHE/locks/docker-users"
  lock LOCK_SH <&8
  at_exit locked docker leave_private_docker
  locked docker start_private_docker
}

start_private_docker() {
  docker_works && return
  say "Starting a private Docker engine"
  # An engine that was killed leaves process ids behind, which may be someone else's by now.
  # Without --bip a new bridge reports no gateway, and workerd cannot reach its containers.
  # shellcheck disable=SC2016
  as_root "start a Docker engine" sh -c '
    mkdir -p "$1" && rm -f "$1/docker.pid" "$1/containerd/containerd.pid" &&
    setsid --fork dockerd --host "unix://$1/docker.sock" --pidfile "$1/docker.pid" --exec-root "$1" \
      --data-root "$2" --group "$3" --bip 172.17.0.1/16 </dev/null >"$1/log" 2>&1 8>&-
  ' sh "$PRIVATE_DOCKER" "$CACHE/docker" "$(id -gn)"
  wait_for 60 docker_works || die "the Docker engine did not start: $(tail -n 3 "$PRIVATE_DOCKER/log")"
}

leave_private_docker() {
  lock LOCK_UN <&8
  if lock 'LOCK_EX | LOCK_NB' <&8 && docker_works; then
    as_root "stop the Docker engine" kill "$(<"$PRIVATE_DOCKER/docker.pid")"
    wait_for 60 test ! -e "$PRIVATE_DOCKER/docker.pid"
  fi
  lock LOCK_UN <&8
}

use_podman() {
  need_system podman podman runc
  [[ $EUID == 0 && -z ${CONTAINERS_CONF:-} && ! -e /sys/fs/cgroup/cgroup.controllers ]] || return 0
  export CONTAINERS_CONF=$ROOT/scripts/local/containers.conf
}
