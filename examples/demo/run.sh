#!/usr/bin/env bash
# Usage: run.sh BIN_FOLDER. Works in a scratch copy of the sample project, with no key or network.
set -euo pipefail

bin=$(cd "$1" && pwd)
demo=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d -t tenter-demo.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
cp -r "$demo/project" "$demo/settings.json" "$scratch"
echo 'PAYMENT_KEY=the-only-copy' >"$scratch/project/.env"
cp -r "$scratch/project" "$scratch/before"
# The user's own settings and sessions stay out of it.
export XDG_CONFIG_HOME=$scratch/config TENTER_STATE_DIR=$scratch/state

heading() { printf '\n== %s\n\n' "$*"; }

heading "A SCRIPTED model fixes a failing test. The tools, hooks and files are real."
"$bin/tenter-demo" run "Fix the failing test." --model "script:$demo/script.json" \
  --workspace "$scratch/project" --settings "$scratch/settings.json" \
  --permission-mode bypassPermissions 2>&1 </dev/null

cmp "$demo/project/package.json" "$scratch/project/package.json"
cmp "$scratch/before/.env" "$scratch/project/.env"
(cd "$scratch/project" && node --test >/dev/null)
printf '\nChecked: the tests pass, package.json is unchanged, and the .env that the script deleted is still there.\n'

session=$("$bin/tenter" sessions | awk 'NR == 2 { print $1 }')
show() {
  heading "tenter $*"
  "$bin/tenter" "$@" 2>&1
}
show audit "$session"
heading "The audit_log hook's line for the skipped call"
grep '"skipped"' "$scratch/audit.jsonl"
show diff "$session" --step 5
show undo "$session" --to-step 5
diff -r "$scratch/before" "$scratch/project"
printf '\nChecked: the project is as it was before the run.\n'

heading "Now with a real model, in your own repository"
cat <<TEXT
  ./dev build                 # the demo's build is not optimised
  export OPENAI_API_KEY=...   # or add --base-url http://localhost:8080/v1 for a local server
  build/release/bin/tenter run --workspace FOLDER --model openai:NAME "Fix the failing test."
TEXT
