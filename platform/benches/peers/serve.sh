#!/bin/bash
# Becomes the peer that is named, with its data in the current folder. Reads PORT, MODEL_URL and, for PostgreSQL, PG_URL.
set -eu
peers=${0%/*}
export NODE_ENV=production DO_NOT_TRACK=1 OTEL_SDK_DISABLED=true LANGSMITH_TRACING=false \
  MASTRA_TELEMETRY_DISABLED=1 MASTRA_OFFLINE=1 MASTRA_AUTO_REFRESH_PROVIDERS=false

case $1 in
  cloudflare) exec "$peers/workerd" serve "$peers/cloudflare.capnp" --socket-addr "http=127.0.0.1:$PORT" --directory-path "disk=$PWD" ;;
  mastra) exec "$peers/conda/bin/node" "$peers/mastra.mjs" ;;
  *) exec "$peers/py/bin/uvicorn" --app-dir "$peers" --host 127.0.0.1 --port "$PORT" --log-level warning \
    --timeout-keep-alive 120 "$1_app:app" ;;
esac
