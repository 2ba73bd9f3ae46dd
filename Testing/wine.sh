#!/bin/bash
# Runs windows_check.py on Windows Python under Wine: `Testing/wine.sh FOLDER`. FOLDER keeps that Python for next time.
# It needs Debian's wine and wine64, micromamba, and a python with pip.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
folder=$(realpath -m "${1:?Give a folder to work in.}")
export WINEPREFIX=$folder/prefix WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=" LC_ALL=C.UTF-8

if [ ! -e "$folder/ready" ]; then
  micromamba create -y -q -p "$folder/py" --platform win-64 -c conda-forge python=3.12
  rm -f "$folder/py/DLLs/_wmi.pyd" # it hangs under Wine
  python -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)['project']['dependencies'], sep='\n')" \
    <"$root/pyproject.toml" >"$folder/requirements.txt"
  python -m pip install -q --no-compile --target "$folder/py/Lib/site-packages" --platform win_amd64 \
    --python-version 3.12 --only-binary :all: -r "$folder/requirements.txt" slicer-core==5.12.4.0
  wine winecfg -v win10
  touch "$folder/ready"
fi

home="$folder/Müller 血管"
rm -rf "$home/work"
mkdir -p "$home/work" "$home/temp"
cp -ru "$root/BayesianVesselTracking" "$root/Testing/windows_check.py" "$home"
cd "$home"
# Wine's Python needs its standard streams to be pipes.
true | env -u PYTHONPATH WINEPATH="Z:$folder/py/Library/bin" wine "$folder/py/python.exe" windows_check.py 2>&1 | cat
