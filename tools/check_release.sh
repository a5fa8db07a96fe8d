#!/usr/bin/env bash
# Installs the committed tree as a stranger would, from a wheel and from a git URL, outside the
# checkout, and runs the demo there. Usage: tools/check_release.sh [PYTHON]
set -euo pipefail

python=${1:-python3}
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone -q "$checkout" source
"$python" -m venv wheel
wheel/bin/pip wheel -q --no-deps --wheel-dir dist ./source
wheel/bin/pip install -q dist/*.whl
"$python" -m venv git
git/bin/pip install -q "git+file://$work/source"
rm -rf source

for install in wheel git; do
    "$install/bin/kforge" dice demo --out "bet-$install" >/dev/null
    "$install/bin/kforge" dice verify "bet-$install"/{room.json,transactions.jsonl} >/dev/null
    "$install/bin/kforge" trace "bet-$install/transactions.jsonl" --transaction 3 --html page.html >/dev/null
    test -f "$install"/lib/python*/site-packages/kforge_script/py.typed
    for template in "$checkout"/templates/*.kasm; do
        test -f "$install"/lib/python*/site-packages/kforge_templates/"${template##*/}"
    done
    echo "The $install install works on $("$install/bin/python" --version)."
done
