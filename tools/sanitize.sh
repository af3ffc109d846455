#!/usr/bin/env bash
# Runs the tests marked `sanitize` under compute-sanitizer. Usage: tools/sanitize.sh [PYTHON]
set -euo pipefail
for tool in memcheck racecheck; do
  # The library handles some driver errors as a matter of course, such as "no context yet".
  compute-sanitizer --tool "$tool" --report-api-errors no --error-exitcode 1 \
    "${1:-python}" -m pytest -q -m sanitize tests/boojum_gpu
done
