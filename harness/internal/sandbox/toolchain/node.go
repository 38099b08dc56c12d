package toolchain

import (
	"context"
	"os"
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

var node = toolchain{
	name:     "node",
	programs: []string{"node", "npm", "npx", "corepack"},
	parts:    []string{"lib/node_modules", "lib/libnode*", "include/node"},
	hidden:   []string{"etc/npmrc", "etc/yarnrc"},
	project: []string{
		"package.json", "node_modules", "tsconfig.json", "jsconfig.json", "pnpm-workspace.yaml", "lerna.json",
		"deno.json", "deno.jsonc", ".pnp.cjs", ".pnp.js", ".pnp.data.json", ".browserslistrc", "browserslist",
		".nvmrc", ".node-version",
	},
	env: map[string]string{
		"npm_config_update_notifier": "false", "npm_config_audit": "false", "npm_config_fund": "false",
		"NO_UPDATE_NOTIFIER": "1", "COREPACK_ENABLE_NETWORK": "0",
		"NEXT_TELEMETRY_DISABLED": "1", "NUXT_TELEMETRY_DISABLED": "1", "ASTRO_TELEMETRY_DISABLED": "1",
		"TURBO_TELEMETRY_DISABLED": "1", "NG_CLI_ANALYTICS": "false",
	},
	caches: []string{".npm", ".cache/node", ".cache/node-gyp", ".cache/yarn", ".cache/pnpm", ".local/share/pnpm/store"},
	setup:  setupNode,

	processes: []string{"esbuild"},
	outputs:   append(nodeToolOutputs(), "/node_modules/.cache/"),
	// In a new home, npm always asks its registry for updates.
	alsoFixes: func(v guard.Violation) bool { return v.Process == "node" && v.Reason == guard.ReasonDNS },
	inputs: []string{
		"/node_modules/", "/package.json/", "/.nvm/", "/.nodenv/", "/.volta/", "/installs/node/", "/installs/nodejs/",
	},
}

func setupNode(_ context.Context, b *builder, in install) error {
	b.ListAbove = true
	// The package manager may be installed apart from node.
	for _, name := range []string{"npm", "pnpm", "yarn"} {
		program, err := fspath.LookPath(name, os.Getenv("PATH"), b.req.Dir)
		if err != nil || in.shimmed {
			continue
		}
		if top := prefix(program); filepath.Base(filepath.Dir(top)) == "node_modules" {
			b.allowRead(top, program)
		}
	}
	if !b.req.Test {
		b.allowNodeCaches()
	}
	return nil
}
