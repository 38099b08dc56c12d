apps:
  caddy:
    templates: {Caddyfile: Caddyfile}
    fixtures: {site: site}
    run: caddy run --config $SCRATCH_ROOT/Caddyfile
    ready: {http: /}
    suite: sh suite.sh
