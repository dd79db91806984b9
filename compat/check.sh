#!/usr/bin/env bash
# After `mvn install`: builds the project in this folder elsewhere, and runs it on both lines of Spring Boot.
# pom.xml and src are the first release's, unchanged, so this also shows that its API still works. later/ has what is newer.
# With NEWER_JAVA set to a java of 21 or later, one run has virtual threads.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The sum of those files at commit c2bdde8.
released=ad1d50767365267cd10020a3ef94a78fe837c5d4
if [ "$(cd "$root/compat" && cat pom.xml src/main/java/outside/*.java src/main/resources/* | git hash-object --stdin)" != $released ]; then
  echo "The first release's project has been changed. Put new checks into compat/later" && exit 1
fi

check() {
  local boot=$1 profile=$2 java=${3:-java}
  echo "== Boot $boot ${profile:-with dedup-kafka alone} ${LATER:+and later features} ${4:-}"
  rm -rf "$work/project"
  cp -r "$root/compat" "$work/project"
  [ -z "${LATER:-}" ] || cp "$root"/compat/later/* "$work/project/src/main/java/outside"
  (cd "$work/project" && mvn -B -q "-Dboot.version=$boot" $profile compile dependency:build-classpath -Dmdep.outputFile=classpath)
  # The servers have a class path of their own, since Boot 3.5 brings an older Kafka client.
  java -Dlog.folder="$work" -Dlogback.configurationFile="$root/demo-consumer/src/test/resources/logback-test.xml" \
    -cp "$(cat "$root/demo-consumer/target/classpath")" io.github.kafkadedup.test.WithServers \
    "$java" -XX:TieredStopAtLevel=1 -cp "$work/project/target/classes:$(cat "$work/project/classpath")" outside.Outside ${4:-} \
    >"$work/log" 2>&1 || { cat "$work/log"; exit 1; }
  grep -E 'Scope charge guards|^Passed' "$work/log" | sed 's/.* : //'
}

# An older Boot 3.5 brings Jackson annotations that are too old, and start-up must say so.
if (check 3.5.7 "") >"$work/refusal"; then
  echo "Boot 3.5.7 was not refused" && exit 1
fi
grep -m1 -o 'kafka-dedup needs .*jackson-annotations .* Use Spring Boot 3.5.16 or later' "$work/refusal"

check 3.5.16 ""
LATER=yes check 3.5.16 -Peverything
LATER=yes check 4.2.0 ""
# What is optional, or only for tests, must not reach an application.
if tr : '\n' <"$work/project/classpath" |
  grep -E 'junit|assertj|testcontainers|/h2/|mysql|mariadb|avro|protobuf|redis|lettuce|actuator|micrometer-core|/cloud/|/integration/|webmvc'; then
  echo "dedup-kafka brings these along" && exit 1
fi
check 4.2.0 -Peverything ${NEWER_JAVA:+"$NEWER_JAVA" --spring.threads.virtual.enabled=true}
