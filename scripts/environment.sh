#!/usr/bin/env bash
# Prints the Python of this checkout's environment, making it first if need be. Arguments name dependency groups.
# lz4 has no wheel for Python 3.15, so that is the last choice: it needs a C compiler.
for limit in "(3, 15)" "(4,)"; do
    for python in python3 python3.1{4,3,2,1,5} python; do
        if "$python" -c "import sys; sys.exit(not (3, 11) <= sys.version_info < $limit)" 2>/dev/null; then
            exec "$python" "$(dirname "$0")/environment.py" "$@"
        fi
    done
done
echo "catsplit needs Python 3.11 or later, and none is on PATH. Install it, then run this again." >&2
exit 2
