#!/bin/sh
# Checks the console's pages. With --write, it also formats them.
set -eu
cd "$(dirname "$0")/../../.."
tools=sdk/node/node_modules/.bin
pages=broker/hookgate_broker/server/console/static

$tools/prettier "${1:---check}" --print-width 100 --log-level warn "$pages/**/*.{html,css,js}"
$tools/tsc -p sdk/node/console
$tools/eslint --config sdk/node/console/eslint.config.mjs "$pages/js"
