# A user's Linux: stock Debian 12 in QEMU, under software emulation and with no network.
# ARCH is Debian's name for a processor: amd64 or arm64.

source "$ROOT/scripts/lib/guest.sh"
source "$ROOT/scripts/lib/suite.sh"

ARM_TARGET=aarch64-unknown-linux-gnu
# Older than the one that users need, but conda-forge has this target for it.
CONDA_ARM_RUST=1.94.0

# vm_directory ARCH: the cached machine, with its `disk`, `kernel` and `initrd`.
vm_directory() { echo "vm-$1-$(grep -v '^ *#' "$ROOT/tests/vm/make-root" | digest)"; }

use_vm() {
  need_system debootstrap debootstrap
  need_system mke2fs e2fsprogs
  case $1 in
    amd64) need_system qemu-system-x86_64 qemu-system-x86 ;;
    arm64) need_system qemu-system-aarch64 qemu-system-arm ;;
  esac
  [[ $1 == "$(dpkg --print-architecture)" ]] || need_system qemu-aarch64-static qemu-user-static
  cached "$(vm_directory "$1")" make_vm "$1"
}

# make_vm ARCH DIRECTORY
make_vm() {
  mkdir -p "$2"
  as_root "make a Debian root" unshare --mount "$ROOT/tests/vm/make-root" "$1" "$2" "$EUID"
}

# boot ARCH PAYLOAD: runs PAYLOAD/run as root, shows what it prints, and fails if it does. Changes are forgotten.
boot() {
  local qemu console scratch machine
  machine=$CACHE/$(vm_directory "$1")
  case $1 in
    amd64) qemu=(qemu-system-x86_64 -machine q35 -cpu qemu64) console=ttyS0 ;;
    arm64) qemu=(qemu-system-aarch64 -machine virt -cpu cortex-a72) console=ttyAMA0 ;;
  esac
  scratch=$(temporary_directory)
  at_exit rm -rf "$scratch"
  PATH=$PATH:/usr/sbin mke2fs -q -t ext4 -L payload -d "$2" "$scratch/payload" 1G >/dev/null
  # With addresses that stay put, and fewer flushes of the page tables, the emulator can keep its translations.
  local options="root=LABEL=root rw console=$console quiet loglevel=1 panic=-1 norandmaps mitigations=off"
  # On a busy machine a unit can take longer to start than systemd would wait.
  options+=" systemd.default_timeout_start_sec=900"
  timeout --foreground 30m "${qemu[@]}" -accel tcg -m 3G -nic none -nographic -no-reboot -snapshot \
    -kernel "$machine/kernel" -initrd "$machine/initrd" -append "$options" \
    -drive "file=$machine/disk,format=raw,if=virtio" -drive "file=$scratch/payload,format=raw,if=virtio" \
    </dev/null | sed -u -e 's/\r//g' -e 's/\x1b\(c\|\[[0-9;?]*[A-Za-z]\)//g' | tee "$scratch/console"
  grep -q '^the payload exited with 0$' "$scratch/console"
}

# test_in_vm ARCH PART [USER/BACKEND...]: runs that part of the suite as users that tests/vm/run knows.
test_in_vm() {
  local payload pair tests pairs=("${@:3}")
  [[ $# -gt 2 ]] || pairs=({desktop,ssh,service}/bubblewrap {desktop,ssh}/podman)
  use_vm "$1"
  payload=$(temporary_directory)
  at_exit rm -rf "$payload"
  for pair in "${pairs[@]}"; do
    tests=$(choose_tests "${pair#*/}" "$2")
    echo "${pair/\// } ${tests//$'\n'/ }" >>"$payload/plan"
  done
  (build_for_vm "$1" "$payload")
  cp "$ROOT/tests/vm/run" "$payload/"
  chmod -R a+rX "$payload"
  boot "$1" "$payload"
}

# build_for_vm ARCH DIRECTORY
build_for_vm() {
  # This machine's own builds will do, unless they need a newer C library than Debian 12's.
  if [[ $1 == "$(dpkg --print-architecture)" ]] && ! at_least 2.37 ldd --version; then
    cp "$TARGET_DIR/debug/sandbridge" "$2/"
    cp "$(test_program suite)" "$2/suite"
    build_static_guest "$2"
    return
  fi
  local target=x86_64-unknown-linux-gnu linker=cc
  [[ $1 == amd64 ]] || target=$ARM_TARGET
  if [[ $1 != "$(dpkg --print-architecture)" ]]; then
    use_arm_compiler
    linker=aarch64-linux-gnu-gcc
  fi
  export CARGO_TARGET_DIR=$TARGET_DIR/vm RUSTFLAGS="-C target-feature=+crt-static -C linker=$linker"
  local flags=(--target "$target" --ignore-rust-version)
  cargo build "${flags[@]}" --package sandbridge --package sandbridge-guest
  cp "$CARGO_TARGET_DIR/$target"/debug/sandbridge{,-guest} "$2/"
  cp "$(test_program suite "${flags[@]}")" "$2/suite"
}

use_arm_compiler() {
  need_system aarch64-linux-gnu-gcc gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  add_rust_target "$ARM_TARGET" || use_conda rust "rust=$CONDA_ARM_RUST" "rust-std-$ARM_TARGET=$CONDA_ARM_RUST"
}
