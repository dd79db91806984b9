#!/usr/bin/env bash
# Writes UpgradeTest's fixtures of one version anew, by running its applications on the released commit. Needs mariadbd.
set -euo pipefail
version=${1:?Name the version: 1 or 2}
commits=(c2bdde8 d6bb221)
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
upgrade=$root/demo-consumer/src/test/java/io/github/kafkadedup/upgrade
fixtures=$root/demo-consumer/src/test/resources/version-$version

git -C "$root" archive "${commits[version - 1]}" | tar -x -C "$work"
cd "$work"
mvn -B -q -DskipTests package -pl demo-consumer -am
classpath=demo-consumer/target/test-classes:$(cat demo-consumer/target/classpath)
mkdir -p "$fixtures"

write() {
  javac -encoding UTF-8 -parameters -cp "$classpath" -d demo-consumer/target/test-classes "$upgrade"/{Shop,Fixture,FixtureWriter,"$1"}.java
  java -Dlog.folder="$work" -cp "$classpath" "io.github.kafkadedup.upgrade.$1" "$fixtures" "$version"
}

if [ "$version" = 1 ]; then
  write FixtureWriter
else
  # Its FAILED cases are to wait for a person, as those of the first release do.
  DEDUP_RETRY_FOR=0s write FixtureWriter
  write Warehouse
fi
