#!/usr/bin/env bash
# Install the built wheel, or the source given, in a new environment, and run each of the
# product's jobs from an empty folder.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

"${PYTHON:-python3}" -m venv env
if [ $# -eq 0 ]; then
    env/bin/pip wheel --quiet --no-deps --wheel-dir dist "$project"
    set -- dist/*.whl
fi
env/bin/pip install --quiet "$@"

mkdir empty && cd empty
PATH="$scratch/env/bin:$PATH"
tailhedge run --out hedge
tailhedge init backtest && tailhedge backtest backtest.toml --out backtest
tailhedge init agent && tailhedge agent train agent.toml --out agent
for job in hedge backtest agent; do
    test -s "$job/report.html"
done
