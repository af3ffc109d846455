#!/usr/bin/env bash
# Builds a wheel from the sdist, and runs it in a new environment outside the checkout, with no
# NVRTC and no place for a kernel cache. Usage: tools/check_wheel.sh [PYTHON]
set -euo pipefail
python=${1:-python3}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"$python" -m build --outdir "$folder/dist" . >"$folder/log" 2>&1 || { cat "$folder/log"; exit 1; }
"$python" -m venv "$folder/env"
cd "$folder"
env/bin/python -m pip install --quiet dist/*.whl
unset PYTHONPATH XDG_CACHE_HOME CUDART_PY_CACHE_DIR
export HOME=/dev/null CUDART_PY_BACKEND=host
env/bin/boojum-gpu info
env/bin/boojum-gpu commit | grep 'openings: 16 verified'
