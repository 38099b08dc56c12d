# scratch test js
test:
  packages: []
  suites:
    js:
      run: node --test
      toolchains: [node]
      lease: [test/server.test.js]
