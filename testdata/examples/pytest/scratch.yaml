# scratch test py
test:
  packages: []
  suites:
    py:
      run: /usr/bin/python3 -I -m pytest -m "not integration"
      toolchains: [python]
      lease: ["tests/test_desk.py::test_approve_flow"]
