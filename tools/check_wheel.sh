#!/usr/bin/env bash
# Builds a wheel from the sdist, and tries it in a new environment outside the checkout. It must
# run with no NVRTC and no place for a kernel cache, and mypy must find its types. An editable
# install must show its types too, and one from git must have the wheel's files.
# PYTHON needs build and mypy. Usage: tools/check_wheel.sh [PYTHON]
set -euo pipefail
python=$("${1:-python3}" -c 'import sys; print(sys.executable)')
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"$python" -m build --outdir "$folder/dist" . >"$folder/log" 2>&1 || { cat "$folder/log"; exit 1; }
cp tools/user_program.py "$folder"
sed -n '/^```python/,/^```$/{/^```/!p}' README.md >"$folder/readme.py"
# A repository of the files as they are now, committed or not.
if git ls-files --cached --others --exclude-standard >"$folder/files" 2>/dev/null; then
  git init --quiet "$folder/repository"
  tar --create --ignore-failed-read --files-from "$folder/files" | tar --extract -C "$folder/repository"
  git -C "$folder/repository" add --all
  git -C "$folder/repository" -c user.name=check -c user.email=check commit --quiet --message check
fi
cd "$folder"
unset PYTHONPATH MYPYPATH

install() { "$python" -m pip --python env/bin/python install --quiet --no-compile "$@"; }
check_types() { "$python" -m mypy --strict --python-executable env/bin/python user_program.py; }
run() {
  env -u XDG_CACHE_HOME -u CUDART_PY_CACHE_DIR HOME=/dev/null CUDART_PY_BACKEND=host "$@"
}

"$python" -m venv --without-pip env
install dist/*.whl
run env/bin/boojum-gpu info
run env/bin/boojum-gpu commit | grep 'openings: 16 verified'
run env/bin/python user_program.py
CUDART_PY_BACKEND=host env/bin/python readme.py
check_types

if [ -d repository ]; then
  install --no-deps --target from_git "git+file://$folder/repository"
  for package in boojum_gpu cudart_py kernels_cu; do
    diff --recursive --exclude __pycache__ "from_git/$package" env/lib/*/site-packages/$package
  done
fi

mkdir checkout
tar --extract --file dist/*.tar.gz --directory checkout --strip-components 1
install --no-deps --editable checkout
check_types
