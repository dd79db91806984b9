#!/usr/bin/env bash
# Writes UpgradeTest's fixture anew, by running its application on the released commit. Needs mariadbd.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tests=demo-consumer/src/test
upgrade=$tests/java/io/github/kafkadedup/upgrade

git -C "$root" archive c2bdde8 | tar -x -C "$work"
cd "$work"
mvn -B -q -DskipTests package -pl demo-consumer -am
classpath=demo-consumer/target/test-classes:$(cat demo-consumer/target/classpath)
javac -encoding UTF-8 -parameters -cp "$classpath" -d demo-consumer/target/test-classes \
  "$root/$upgrade"/{Shop,Fixture,FixtureWriter}.java
mkdir -p "$root/$tests/resources/version-1"
java -Dlog.folder="$work" -cp "$classpath" io.github.kafkadedup.upgrade.FixtureWriter "$root/$tests/resources/version-1"
