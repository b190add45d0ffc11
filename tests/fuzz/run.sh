#!/usr/bin/env bash
# Usage: run.sh BUILD_FOLDER [SECONDS [TARGET...]]. What it learns stays in BUILD_FOLDER/corpus.
set -euo pipefail
build=$(realpath "$1") seconds=${2:-180} targets=("${@:3}")
cd "$(dirname "$0")/../data"
((${#targets[@]} > 0)) || mapfile -t targets < <(ls fuzz)

mkdir -p "$build"/corpus/{chat,shell} "$build/findings"
cp quirks/*.sse "$build/corpus/chat"
node -e 'fs.readFileSync(0, "utf8").trim().split("\n").forEach((line, i) =>
  fs.writeFileSync(path.join(process.argv[1], "tuning" + i), JSON.parse(line).command))' \
  "$build/corpus/shell" <guard/tuning.jsonl

fuzz() {
  local log=$build/$1.log
  mkdir -p "$build/corpus/$1"
  if TENTER_FUZZ_TARGET=$1 "$build/bin/tenter-fuzz" "$build/corpus/$1" "fuzz/$1" -max_len=4096 \
    -max_total_time="$seconds" -timeout=10 -artifact_prefix="$build/findings/$1-" 2>"$log"; then
    echo "$1: $(tail -n 1 "$log")"
  else
    echo "$1: a finding; see $log. Once it is mended, add its input to tests/data/fuzz/$1"
    return 1
  fi
}
export -f fuzz
export build seconds
# shellcheck disable=SC2016 # for the inner shell
printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz "$0"'
