# For the snippets that are not a scratch.yaml themselves.
apps:
  app: &app {run: standin, suite: curl -fsS $SCRATCH_URL}
  api: *app
  web: *app
