version: "2"
run:
  build-tags: [integration, mage, bench, soak, systems, hooksuite]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, lll, misspell, nolintlint, revive, unconvert, wastedassign]
  settings:
    lll: {line-length: 120, tab-width: 4}
    misspell: {ignore-rules: [mosquitto]} # the MQTT broker
    errcheck:
      # A failed close of something only read, or a failed write to a terminal, has no remedy.
      exclude-functions:
        - (io.Closer).Close
        - (*os.File).Close
        - (*os.Root).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - golang.org/x/sys/unix.Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
