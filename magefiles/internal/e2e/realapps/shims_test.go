//go:build integration && linux

package realapps_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestTheFirstRunExplainsAServerBehindAShim(t *testing.T) {
	t.Parallel()
	const bin = ".asdf/installs/server/1/bin"
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("~/"+bin+"/server", "#!/bin/sh\necho up\nexec sleep 600\n")
		shim(w, "~/.asdf/shims/server", manager(w, "~/.asdf/bin/asdf", bin))
		firstOnPath(w, "~/.asdf/bin")
		firstOnPath(w, "~/.asdf/shims")
		w.Write("scratch.yaml", "apps:\n  web: {run: server, ready: {log: up}, suite: 'true'}\n")

		const cause = "server is a version manager's shim"
		w.Env["SCRATCH_GUARD"] = "env"
		w.Scratch("run", "web").Expect(4, "no version is installed", cause)
		w.Env["SCRATCH_GUARD"] = "kernel"
		first := w.Scratch("run", "web").Expect(3, cause).Lacks("allow:")
		remedy := regexp.MustCompile(`export PATH=.*`).FindString(first.Output())
		require.NotEmpty(t, remedy, first)
		w.Run("sh", "-c", remedy+"; scratch run web").Expect(0)
	})
}

func TestAnAppBehindAnAsdfShimIsOfferedItsToolchain(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	const bin = ".asdf/installs/nodejs/20/bin"
	w.Write("~/"+bin+"/node", "#!/bin/sh\necho up\nexec sleep 600\n")
	shim(w, "~/.asdf/shims/node", manager(w, "~/.asdf/bin/asdf", bin))
	firstOnPath(w, "~/.asdf/shims")
	const config = "guard: kernel\napps:\n  web:\n    run: node\n    ready: {log: up}\n    suite: 'true'\n"
	w.Write("scratch.yaml", config)
	w.Scratch("run", "web").Expect(3, "toolchains: [node]").Lacks("allow:")
	w.Write("scratch.yaml", config+"    toolchains: [node]\n")
	w.Scratch("run", "web").Expect(0)
}
