#!/bin/sh
# A PreToolUse command: the call is JSON on stdin, and exit code 2 stops it.
if grep -q -e '--no-verify'; then
  echo "Let the commit hooks run: leave out --no-verify." >&2
  exit 2
fi
