apps:
  browser:
    display: true
    toolchains: [chromium]
    run: chromium --remote-debugging-port=$PORT --user-data-dir=$HOME/profile page.html
    ready: {http: /json/version}
    suite: {run: sh suite.sh, timeout: 3m}
