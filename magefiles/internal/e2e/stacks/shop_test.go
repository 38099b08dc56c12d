//go:build integration && soak && linux

package stacks_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const shop = "testdata/examples/shop"

// shopDependencies returns a copy of the example that has its node_modules and a vendor directory.
func shopDependencies(t *testing.T) string {
	t.Helper()
	inputs, err := filepath.Glob(world.Repo("harness/playwright/*.*"))
	require.NoError(t, err)
	sum := sha256.New()
	for _, file := range append(inputs, world.Repo(shop, "package.json"), world.Repo(shop, "go.sum")) {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		sum.Write(data)
	}
	return world.CachedOnce(t, fmt.Sprintf("shop-%.6x", sum.Sum(nil)), func(dir string) error {
		manifest, err := os.ReadFile(world.Repo(shop, "package.json"))
		if err != nil {
			return err
		}
		text := strings.Replace(string(manifest), "../../..", world.Repo(), 1)
		if err := os.WriteFile(dir+"/package.json", []byte(text), 0o644); err != nil {
			return err
		}
		if err := world.Host(world.Repo(shop), nil, "go", "mod", "vendor", "-o", dir+"/vendor"); err != nil {
			return err
		}
		return world.Npm(dir, "install", "--install-links")
	})
}

func TestTheShopExample(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"npm", "psql", "redis-server", "chromium"} {
		world.Need(t, program)
	}
	dependencies := shopDependencies(t)
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork()
		w.StandInAccount()
		w.Copy(shop, ".")
		w.Copy(dependencies+"/node_modules", "node_modules")
		w.Copy(dependencies+"/vendor", "vendor")
		w.Env["SCRATCH_GUARD"], w.Env["SCRATCH_ARTIFACTS"] = "kernel", w.Tmp+"/out"
		// An isolated go has a build cache of its own, and would spend most of this test on the standard library.
		w.FillGoCache(strings.TrimSpace(w.Scratch("exec", "--", "go", "env", "GOCACHE").Expect(0).Stdout))
		before := w.Snapshot(".")

		r := w.Scratch("run", "web").Expect(0, "ok  \texample.com/shop/e2e", "using 2 workers", "4 passed",
			"suite web:api: no violation under the kernel guard", "suite web:ui: no violation under the kernel guard")
		r.Lacks(notGuarded)
		t.Log(r.Stderr)
		w.AssertUnchanged(before)
		w.AssertNothingLeft()

		// Each worker's stack has saved its logs. The Go suite ran on the first, whose coverage has survived a reset.
		logs, err := filepath.Glob(w.Tmp + "/out/*/mailer.log")
		require.NoError(t, err)
		var mailed string
		for _, log := range logs {
			mailed += w.Read(log)
		}
		assert.Equal(t, 1+(1+2+3+4), strings.Count(mailed, "mailed order"), "one of the Go suite, and each cup of tea")
		profile := w.Tmp + "/cover.out"
		require.NoError(t, world.Host(w.Tmp, nil,
			"go", "tool", "covdata", "textfmt", "-i", w.Tmp+"/out/web/api/cover", "-o", profile))
		line := 1 + strings.Count(strings.Split(w.Read("cmd/api/main.go"), "func (s shop) order")[0], "\n")
		assert.Regexp(t, fmt.Sprintf(`(?m)^example.com/shop/cmd/api/main.go:%d\.\S+ \d+ 1$`, line), w.Read(profile))
	})
}
