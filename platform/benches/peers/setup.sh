#!/usr/bin/env bash
# Installs the peers beside Cargo's builds, where the benchmark looks for them. Needs micromamba, and Python 3.11 or later.
set -euo pipefail
source=$(cd "$(dirname "$0")" && pwd)
peers=${CARGO_TARGET_DIR:-$source/../../../target}/peers
mkdir -p "$peers"
cd "$peers"
rm -f versions.txt
cp "$source"/{*.mjs,*.py,cloudflare.capnp,serve.sh} .

[[ -x conda/bin/node ]] || micromamba create -y -q -p "$PWD/conda" --override-channels -c conda-forge nodejs=24.16.0
PATH=$PWD/conda/bin:$PATH

python3 -m venv py
py/bin/pip install -q langgraph==1.3.6 langchain-core==1.9.6 langchain-openai==1.8.11 openai==3.76.1 \
  langgraph-checkpoint==4.4.2 langgraph-checkpoint-sqlite==3.1.2 langgraph-checkpoint-postgres==3.2.0 \
  'psycopg[binary]==3.3.11' psycopg-pool==3.3.4 fastapi==0.168.4 'uvicorn[standard]==0.58.0' dbos==3.9.0

echo '{"private":true}' >package.json
npm install --save-exact --no-audit --no-fund --loglevel=error \
  @mastra/core@1.85.0 @mastra/memory@1.41.2 @mastra/libsql@1.31.1 zod@4.6.7 \
  agents@0.33.0 @cloudflare/ai-chat@0.12.2 workerd@1.20261208.1 esbuild@0.28.2 \
  ai@7.1.5 @ai-sdk/openai-compatible@3.0.103
node_modules/.bin/esbuild cloudflare.mjs --bundle --format=esm --outfile=worker.mjs --log-level=error \
  --conditions=workerd,worker,browser '--external:cloudflare:*' '--external:node:*' --alias:path=node:path
ln -sf "$(node -p 'require("workerd").default')" workerd

# Only the top level is pinned. This file also tells the benchmark that the installation is whole.
{ node -v && py/bin/python -V && py/bin/pip freeze; } >versions.txt
echo "The peers are in $PWD"
