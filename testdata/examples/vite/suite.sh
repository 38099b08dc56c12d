set -eux
curl -fsS "$SCRATCH_URL/" | grep /@vite/client
scratch restart
curl -fsS "$SCRATCH_URL/main.js" | grep 'Hello from Vite'
