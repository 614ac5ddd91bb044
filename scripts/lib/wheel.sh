# Builds the wheel, and installs it beside the frameworks that it is tested with.

source "$ROOT/scripts/lib/tools.sh"

FRAMEWORKS=(deepagents==0.7.32 inspect-ai==0.3.299 langchain-tests==1.1.9 openai-agents==0.30.0 pydantic-ai-slim==2.85.0
  pytest==9.2.0 smolagents==1.26.0)

# build_wheel DIRECTORY [FLAG...]
build_wheel() {
  use_rust
  use_uv
  use_python_tool maturin 1.17.3
  (cd "$ROOT" && maturin build --out "$@" >&2)
}

# install_wheel ENVIRONMENT [FLAG...]: builds the wheel, and installs it in that virtual environment.
install_wheel() {
  local wheels
  wheels=$(temporary_directory)
  at_exit rm -rf "$wheels"
  quietly build_wheel "$wheels" --auditwheel skip --compression-method stored "${@:2}"
  uv pip install --quiet --no-cache --reinstall --python "$1" "$wheels"/*.whl
}

# Sets PYTHON_PACKAGE to a virtual environment that has the frameworks, and a debug build of the wheel.
use_python_package() {
  local name
  name=frameworks-$(digest <<<"${FRAMEWORKS[*]}")
  cached "$name" install_frameworks
  PYTHON_PACKAGE=$CACHE/$name
  PATH=$PATH:$PYTHON_PACKAGE/bin
  install_wheel "$PYTHON_PACKAGE" --profile dev
}

install_frameworks() {
  # On Linux that is the system's own Python, which the plain user of some tests can reach.
  local python=/usr/bin/python3
  is_linux || python=3.12
  uv venv --python $python "$1"
  uv pip install --compile-bytecode --python "$1" "${FRAMEWORKS[@]}"
}
