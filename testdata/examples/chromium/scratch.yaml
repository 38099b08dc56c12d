apps:
  browser:
    display: true
    toolchains: [chromium]
    run: chromium --remote-debugging-port=$PORT --user-data-dir=$HOME/profile page.html
    ready: {http: /json/version}
    suite: {run: sh suite.sh, isolate: true, timeout: 3m}
