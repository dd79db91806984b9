#!/usr/bin/env bash
# Installs MySQL 8.4 from conda-forge into the given folder. The tests use it once FOLDER/path is on the PATH.
# conda-forge builds it only for x86, so on Arm it runs under Debian's qemu-user and libc6-amd64-cross.
set -euo pipefail
folder=${1:?Name the folder to install into}
if [ ! -x "$folder/bin/mysqld" ]; then
  CONDA_OVERRIDE_GLIBC=2.28 micromamba create -q -y --platform linux-64 -p "$folder" -c conda-forge mysql-server=8.4
fi
emulator=
[ "$(uname -m)" = x86_64 ] || emulator="qemu-x86_64 -L /usr/x86_64-linux-gnu"
mkdir -p "$folder/path"
cat >"$folder/path/mysqld" <<SCRIPT
#!/bin/sh
exec $emulator "$folder/bin/mysqld" "\$@" --basedir="$folder"
SCRIPT
chmod +x "$folder/path/mysqld"
