#!/usr/bin/env bash
# After `mvn install`: follows docs/tutorial.md in an empty folder. It writes each block that stands below a file's name,
# runs each block of commands, and requires that they print what the text block behind them shows.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/shop"
cd "$work/shop"

run() {
  echo "== $1"
  bash -e -c "$1" 2>&1 </dev/null | sed 's/\x1b\[[0-9;]*m//g' >"$work/log" || { tail -n 200 "$work/log"; exit 1; }
}

# In the page, an ellipsis stands for what differs between runs.
require_printed() {
  while IFS= read -r wanted; do
    local pattern
    pattern=$(sed 's/[][\.*^$]/\\&/g; s/…/.*/g' <<<"$wanted")
    grep -q -e "$pattern" "$work/log" || { tail -n 200 "$work/log"; echo "Not printed: $wanted"; exit 1; }
  done <<<"$1"
}

file= kind= block= runs=0
while IFS= read -r line; do
  if [[ -z $kind && $line =~ ^\`([^\`]+)\`:$ ]]; then
    file=${BASH_REMATCH[1]}
  elif [[ -z $kind && $line =~ ^\`\`\`(.+) ]]; then
    kind=${BASH_REMATCH[1]} block=
  elif [[ $line == '```' ]]; then
    if [[ -n $file ]]; then
      mkdir -p "$(dirname "$file")" && echo "$block" >"$file"
    elif [[ $kind == sh ]]; then
      run "$block" && runs=$((runs + 1))
    elif [[ $kind == text ]]; then
      require_printed "$block"
    else
      echo "A block of $kind has no file's name" && exit 1
    fi
    file= kind=
  elif [[ -n $kind ]]; then
    block+=${block:+$'\n'}$line
  fi
done <"$root/docs/tutorial.md"
[[ $runs -ge 2 ]]

# In Maven's own JVM the servers must start too, and leave nothing behind.
mkdir "$work/tmp"
run "MAVEN_OPTS=-Djava.io.tmpdir=$work/tmp mvn -B test -DforkCount=0"
require_printed "Tests run: 2, Failures: 0, Errors: 0"
if ls "$work/tmp" | grep -E '^dedup-(context|kafka|postgres)-[0-9]+$'; then
  echo "These were left behind" && exit 1
fi
