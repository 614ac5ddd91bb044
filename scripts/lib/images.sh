# Builds the sandbox image. Where images cannot be pulled, its bases are made from packages.

source "$ROOT/scripts/lib/engines.sh"
source "$ROOT/scripts/lib/guest.sh"

IMAGE=sandbridge-dev:latest
SH_IMAGE=sandbridge-dev-sh:latest
BASE_IMAGE=sandbridge-dev-base:latest
GUEST_IMAGE=sandbridge-dev-guest:latest
BASE_PACKAGES=(python=3.13 pip uv nodejs=24 go-nocgo=1.26)
BASE=base-$(digest <<<"${BASE_PACKAGES[*]} $(<"$ROOT/guest/image/add-extras.sh")")

# The build arguments that guest/Dockerfile needs on this machine, as NAME=VALUE,...
BUILD_ARGS=

# can_pull ENGINE IMAGE. A failure is remembered, because some networks take minutes to refuse.
can_pull() {
  [[ ! -e $CACHE/offline ]] || return 1
  "$1" image inspect "$2" >/dev/null 2>&1 || "$1" pull --quiet "$2" >&2 && return
  say "Images cannot be pulled, so they will be made here. Delete $CACHE/offline to try again."
  mkdir -p "$CACHE" && touch "$CACHE/offline"
  return 1
}

# use_image ENGINE: brings $IMAGE and $SH_IMAGE up to date, and sets BUILD_ARGS.
use_image() {
  if can_pull "$1" busybox; then
    "$1" tag busybox "$SH_IMAGE"
    locked "images-$1" build_from_source "$1"
  else
    BUILD_ARGS=GUEST_IMAGE=$GUEST_IMAGE,GO_IMAGE=$BASE_IMAGE,NODE_IMAGE=$BASE_IMAGE,PYTHON_IMAGE=$BASE_IMAGE
    locked "images-$1" build_offline "$1"
  fi
}

build_from_source() {
  local bases=
  # Podman resolves only the short names that its release has heard of, unless they are written this way.
  [[ $1 != podman ]] || bases=$(sed -n 's|^ARG \(.*_IMAGE\)=|--build-arg=\1=docker://|p' "$ROOT/guest/Dockerfile")
  # shellcheck disable=SC2086 # One word for each.
  update_image "$1" "$IMAGE" "$(source_digest Cargo.toml Cargo.lock protocol guest)" \
    $bases --file "$ROOT/guest/Dockerfile" "$ROOT"
}

build_offline() {
  local engine=$1 context guest
  import_base "$engine"
  cached busybox make_busybox
  import_image "$engine" "$SH_IMAGE" busybox

  context=$(temporary_directory)
  at_exit rm -rf "$context"
  build_static_guest "$context"
  guest=$(digest <"$context/sandbridge-guest")
  printf '%s\n' "FROM $SH_IMAGE" "COPY sandbridge-guest /usr/local/bin/" >"$context/Dockerfile"
  update_image "$engine" "$GUEST_IMAGE" "$guest" "$context"

  # shellcheck disable=SC2086 # BUILD_ARGS is split on purpose.
  update_image "$engine" "$IMAGE" "$BASE-$guest-$(source_digest guest/Dockerfile guest/image)" \
    --build-arg ${BUILD_ARGS//,/ --build-arg } --file "$ROOT/guest/Dockerfile" "$ROOT"
}

# is_current ENGINE IMAGE VERSION
is_current() {
  [[ $("$1" image inspect --format '{{index .Config.Labels "sandbridge.dev"}}' "$2" 2>/dev/null) == "$3" ]]
}

# update_image ENGINE IMAGE VERSION BUILD_ARGUMENT...: builds IMAGE, and drops the one it replaces.
update_image() {
  is_current "$1" "$2" "$3" && return
  say "Building $2 with $1"
  quietly "$1" build --force-rm --tag "$2" --label "sandbridge.dev=$3" "${@:4}"
  prune_images "$1"
}

# An engine refuses while another prune runs; the next build tries again.
prune_images() { "$1" image prune --force --filter label=sandbridge.dev >/dev/null 2>&1 || true; }

# import_image ENGINE IMAGE CACHE_NAME
import_image() {
  is_current "$1" "$2" "$3" && return
  say "Importing $2 into $1"
  quietly "$1" import --change "LABEL sandbridge.dev=$3" \
    --change "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" "$CACHE/$3/root.tar" "$2"
}

import_base() {
  need_system debootstrap debootstrap
  cached "$BASE" make_base
  import_image "$1" "$BASE_IMAGE" "$BASE"
}

# Debian with the interpreters under /usr/local, where the official images have them.
# It gets the extras here, since a container may not reach or trust the registries as this machine does.
make_base() {
  mkdir -p "$1"
  create_conda_environment "${BASE_PACKAGES[@]}" --relocate-prefix /usr/local --prefix "$1/local"
  # shellcheck disable=SC2016
  as_root "make a Debian base image" sh -ec '
    debootstrap --variant=minbase --include=ca-certificates bookworm "$1/root"
    rm -rf "$1/root/usr/local" "$1"/root/var/cache/apt/archives/*.deb
    mv "$1/local" "$1/root/usr/local"
    cp /etc/ssl/certs/ca-certificates.crt "$1/root/tmp/authorities"
    chroot "$1/root" env -u TMPDIR -u PIP_FIND_LINKS -u REQUESTS_CA_BUNDLE -u CURL_CA_BUNDLE \
      PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin PIP_CERT=/tmp/authorities sh -c "$(cat "$2")"
    rm "$1/root/tmp/authorities"
    tar -C "$1/root" -cf "$1/root.tar" .
    rm -rf --one-file-system "$1/root"
  ' sh "$1" "$ROOT/guest/image/add-extras.sh"
}

make_busybox() {
  local applet
  # Unpacked rather than installed: it would replace the machine's own busybox.
  mkdir -p "$1/root/bin" "$1/root/etc" "$1/root/tmp"
  chmod 1777 "$1/root/tmp"
  (cd "$1" && apt-get download busybox-static && dpkg-deb --extract busybox-static_*.deb package)
  find "$1/package" -type f -path '*/bin/busybox' -exec cp {} "$1/root/bin/" \;
  for applet in $("$1/root/bin/busybox" --list); do
    [[ $applet == busybox ]] || ln -s busybox "$1/root/bin/$applet"
  done
  tar -C "$1/root" --owner 0 --group 0 -cf "$1/root.tar" .
}
