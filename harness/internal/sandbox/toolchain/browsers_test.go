//go:build unix

package toolchain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

func TestNodeGrantsTheCachesOfWhatIsInstalled(t *testing.T) {
	m := newMachine(t)
	m.touch("src/app/node_modules/next/package.json", "src/app/web/package.json",
		"src/app/node_modules/.pnpm/node_modules/@sveltejs/kit/package.json",
		"src/app/node_modules/turbo/package.json", "documents/letter")
	m.link("src/app/web/.turbo", "documents")
	m.req.Dir = m.at("src/app/web")
	kit := m.resolve("node")
	for name, want := range map[string]string{
		"web/.next/cache/x": "yes", "web/next-env.d.ts": "yes", "web/.svelte-kit/x": "yes", ".turbo/x": "yes",
		"node_modules/.cache/x": "yes",
		"web/.nuxt/x":           "violation", "node_modules/.vite/x": "violation", "web/pages/x.js": "violation",
	} {
		assert.Equal(t, want, m.sees(kit, guard.Write, "src/app/"+name), name)
	}
	assert.NotContains(t, kit.Write, m.at("src/app/web/.turbo"), "the link leads into the home")
}

func TestPlaywrightBringsItsBrowsersNodeAndChromium(t *testing.T) {
	m := newMachine(t, ".nvm/v22/bin")
	const browser = ".cache/ms-playwright/chromium-1200"
	m.touch(".nvm/v22/bin/node", ".nvm/v22/include/node/node.h", browser+"/chrome-linux/chrome")
	m.req.Test = true
	kit := m.resolve("playwright", "chromium")
	assert.Equal(t, m.at(".cache/ms-playwright"), kit.Env["PLAYWRIGHT_BROWSERS_PATH"])
	assert.Contains(t, kit.Env["CHROME_EXTRA_FLAGS"], "--no-sandbox")
	assert.Equal(t, []decision.Probes{browserProbes}, kit.Probes)
	assert.Equal(t, "yes", m.sees(kit, guard.Read, ".nvm/v22/bin/node"))
	assert.Equal(t, "yes", m.sees(kit, guard.Read, browser+"/chrome-linux/chrome"))
	assert.Equal(t, "yes", m.sees(kit, guard.Write, "src/app/test-results/.last-run.json"))
	assert.Equal(t, "violation", m.sees(kit, guard.Write, browser+"/chrome-linux/chrome"))
	assert.Equal(t, "violation", m.sees(kit, guard.Read, ".config/chromium/Default/Cookies"))
	assert.Empty(t, Suggest(guard.Violation{Op: guard.Call, Target: "chroot", Process: "chrome"}, m.req.Names[:1]))
	assert.Equal(t, "chromium", Suggest(guard.Violation{Op: guard.Call, Target: "chroot", Process: "chrome"}, nil))
}

func TestUnnamedPlaywrightMayOnlyReplaceItsOwnOutputs(t *testing.T) {
	m := newMachine(t)
	m.req.Test = true
	assert.Empty(t, Others(t.Context(), m.req))

	m.touch("src/app/node_modules/playwright-core/package.json", "src/app/test-results/.last-run.json")
	only := func() Kit {
		kits := Others(t.Context(), m.req)
		require.Len(t, kits, 1)
		return kits[0]
	}
	assert.NotEmpty(t, only().Probes)
	assert.Empty(t, only().Write, "without its configuration the folder may be another tool's")
	m.touch("src/app/playwright.config.ts")
	assert.Equal(t, []string{m.at("src/app/test-results")}, only().Write)
}
