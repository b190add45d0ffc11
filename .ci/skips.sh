#!/usr/bin/env bash
# Fails if a stage skipped anything that is not expected here.
# Usage: skips.sh STAGE LOG...
set -euo pipefail
stage=$1

is_expected() {
  case $1 in
    *'start PostgreSQL') [[ $stage == test ]] ;; # The stages sanitize and interop run these.
    *'../shared/data/guard is absent') [[ ! -d ../shared/data/guard ]] ;;
    *'the recorded streams are not beside the checkout') [[ ! -d ../shared/data/streams ]] ;;
    *'bubblewrap has no overlay') echo "warning: $1" >&2 ;; # A kernel or a disk may lack it.
    *'only localhost names this machine') echo "warning: $1" >&2 ;;
    *) false ;;
  esac
}

# Tenter's own marker, and the count that ends a run of node --test.
skips=$(grep -ahoE 'TENTER_SKIP: .*|^(#|ℹ) skipped [1-9].*' "${@:2}") || (($? == 1))
status=0
while IFS= read -r skip; do
  [[ -z $skip ]] || is_expected "$skip" || {
    echo "error: the stage $stage skipped what CI must run: $skip" >&2
    status=1
  }
done < <(sort -u <<<"$skips")
exit "$status"
