# Run `npm ci` once first.
apps:
  vite:
    run: npm run dev -- --host 127.0.0.1 --port $PORT --strictPort
    toolchains: [node]
    ready: {http: /}
    suite: sh suite.sh
