# Sourced by the start scripts: builds the named modules unless the given file is newer than every source.
build_if_stale() {
  local product=$1 modules=$2
  if [ ! -e "$root/$product" ] || [ -n "$(find "$root"/pom.xml "$root"/*/pom.xml "$root"/*/src -newer "$root/$product" -print -quit)" ]; then
    echo "Building $modules ..." >&2
    (cd "$root" && mvn -B -q -DskipTests package -pl "$modules" -am >&2 </dev/null)
    touch "$root/$product"
  fi
}

java=${JAVA_HOME:+$JAVA_HOME/bin/}java
