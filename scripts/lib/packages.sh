# Installs programs: into the cache from conda-forge or with Cargo, or system-wide with apt.

# use_conda NAME SPEC...: puts conda-forge's packages first on PATH.
use_conda() {
  local name
  name=$1-$(digest <<<"$*")
  cached "$name" create_conda_environment "${@:2}" --prefix
  PATH=$CACHE/$name/bin:$PATH
}

create_conda_environment() {
  have micromamba || die "micromamba is needed to install ${*:1:$#-2}" \
    "install it with \`brew install micromamba\`, or as the Mamba project's installation guide says"
  micromamba create --yes --root-prefix "$CACHE/conda" --override-channels --channel conda-forge "$@"
}

# use_crate NAME VERSION: puts a crate's programs first on PATH.
use_crate() {
  cached "$1-$2" install_crate "$1@$2"
  PATH=$CACHE/$1-$2/bin:$PATH
}

# install_crate NAME@VERSION DIRECTORY
install_crate() {
  # These run for a second or two, so optimising them would cost more than it saves.
  local install=(env CARGO_PROFILE_DEV_DEBUG=false cargo install --debug "$1" --root "$2")
  # The newest dependencies may need a newer Rust, and a registry's mirror may lack the locked ones.
  "${install[@]}" --locked || "${install[@]}"
}

# need_system PROGRAM PACKAGE...: installs the packages if PROGRAM is missing.
need_system() {
  have "$1" || [[ -x /usr/sbin/$1 ]] || locked apt install_system_packages "${@:2}"
}

install_system_packages() {
  have apt-get || die "these system packages are needed: $*" "install them with your package manager"
  as_root "install $*" env DEBIAN_FRONTEND=noninteractive sh -c \
    'apt-get update -qq; apt-get install -qq --no-install-recommends "$@"' apt "$@" >&2
}

# as_root PURPOSE COMMAND...: anyone but root is asked first.
as_root() {
  local purpose=$1 answer
  shift
  if [[ $EUID == 0 ]]; then
    "$@"
  elif { read -r -p "Use sudo to $purpose? [y/N] " answer </dev/tty 2>/dev/tty; } 2>/dev/null && [[ $answer == [yY]* ]]; then
    sudo "$@"
  else
    die "root is needed to $purpose" "do that yourself, or run this again in a terminal and answer y"
  fi
}
