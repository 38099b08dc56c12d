package toolchain

import (
	"context"
	"os"
	"path/filepath"
	"slices"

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

// nodeTools lists the packages that keep generated files in the project, and where.
var nodeTools = []struct {
	packages []string
	outputs  []string
}{
	{[]string{"vite", "vitest", "astro", "nuxt"}, []string{"node_modules/.vite", "node_modules/.vite-temp"}},
	{[]string{"next"}, []string{".next", "next-env.d.ts"}},
	{[]string{"nuxt"}, []string{".nuxt"}},
	{[]string{"astro"}, []string{".astro", "node_modules/.astro"}},
	{[]string{"@sveltejs/kit"}, []string{".svelte-kit"}},
	{[]string{"@angular/cli"}, []string{".angular"}},
	{[]string{"@react-router/dev"}, []string{".react-router"}},
	{[]string{"@docusaurus/core"}, []string{".docusaurus"}},
	{[]string{"parcel"}, []string{".parcel-cache"}},
	{[]string{"turbo"}, []string{".turbo"}},
}

// nodeToolOutputs returns the outputs of all nodeTools, as parts of a path.
func nodeToolOutputs() (fragments []string) {
	for _, tool := range nodeTools {
		for _, name := range tool.outputs {
			fragments = append(fragments, "/"+name+"/")
		}
	}
	return fragments
}

// packageDirs are where a package may be installed. pnpm and Bun keep the dependencies of dependencies apart.
var packageDirs = []string{"node_modules", "node_modules/.pnpm/node_modules", "node_modules/.bun/node_modules"}

// hasNodePackage reports whether a package is installed for the command's directory.
func (b *builder) hasNodePackage(name string) bool {
	return slices.ContainsFunc(packageDirs, func(dir string) bool { return b.projectHas(filepath.Join(dir, name)) })
}

// allowNodeCaches lets the tools that are installed write their generated files.
func (b *builder) allowNodeCaches() {
	// Many packages share this directory, by convention.
	outputs := []string{"node_modules/.cache"}
	for _, tool := range nodeTools {
		if slices.ContainsFunc(tool.packages, b.hasNodePackage) {
			addNew(&outputs, tool.outputs...)
		}
	}
	for _, dir := range b.projectDirs() {
		if fspath.Exists(filepath.Join(dir, "node_modules")) || fspath.Exists(filepath.Join(dir, "package.json")) {
			b.allowOutputs(dir, outputs...)
		}
	}
}

// allowOutputs makes names in a directory of the project writable. It skips a name that is a symlink, because the grant
// would make the symlink's target writable.
func (b *builder) allowOutputs(dir string, names ...string) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		parent := filepath.Dir(path)
		if fspath.Exists(parent) && fspath.Resolve(path) == filepath.Join(fspath.Resolve(parent), filepath.Base(path)) {
			addNew(&b.Write, path)
		}
	}
}
