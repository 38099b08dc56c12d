apps:
  python:
    run: python3 server.py
    toolchains: [python]
    ready: {log: listening on}
    suite: sh suite.sh
