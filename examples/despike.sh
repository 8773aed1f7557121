#!/bin/sh
# Defines a function on the server and calls it, with nothing but curl. It pulls each value that is
# more than LIMIT standard deviations from the mean back to that distance.
#
#   examples/despike.sh http://localhost:7070 signal.npy clipped.npy [LIMIT]
set -eu
url=$1 input=$2 output=$3 limit=${4:-3}

# A server without tokens ignores the header.
api() {
    path=$1
    shift
    curl -sS --fail-with-body -H "Authorization: Bearer ${ARRAYD_TOKEN:-}" "$url/v1/$path" "$@"
}

# shellcheck disable=SC2016 # $x and the others are the function's own
api "functions/despike?ttl=600" -X PUT -d '{
  "doc": "Clips x at `limit` standard deviations from its mean.",
  "inputs": ["x", "limit"],
  "defaults": {"limit": 3},
  "steps": ["$centre = mean($x)",
            "$reach = $limit * std($x)",
            "$clipped = minimum(maximum($x, $centre - $reach), $centre + $reach)"],
  "return": ["$clipped"]}'

# For the next ten minutes anyone can call it as they would an operation: with JSON, or with a file.
api functions/despike -d '{"x": [1.0, 1, 1, 1, 11], "limit": 1}'
api "functions/despike?limit=$limit" --data-binary "@$input" -o "$output"
