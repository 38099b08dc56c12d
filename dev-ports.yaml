# Ports of this repo's apps. A name that is not listed, or whose port is taken,
# gets a free port of the band. See docs/config.md#ports.
band: 15100-15999
ports:
  backup: {port: 15110, description: the example server under its Go suite}
  backup-ui: {port: 15111, description: the example server under its browser suite}
