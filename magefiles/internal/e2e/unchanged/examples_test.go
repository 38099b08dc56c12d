//go:build integration && linux

package unchanged_test

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// These are small examples of what the generators cover.

func python(code string) []string { return []string{"/usr/bin/python3", "-I", "-c", code} }

func asStrictSuite(w *world.World, args ...string) world.Result {
	w.Write("scratch.yaml", "guard: kernel\ntest: {suites: {it: {policy: strict, run: "+words(args)+"}}}\n")
	return w.Scratch("test", "it")
}

func TestALinkOutOfTheHomeCountsAfterItIsResolved(t *testing.T) {
	t.Parallel()
	scripts := map[string]string{"realpath": `cat "$(realpath $0)/key"`, "chdir": "cd -P $0; cat key"}
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			world.Each(t, func(t *testing.T, w *world.World) {
				w.Write(w.Dir+"/disk/key", "secret")
				asApp(t, w, "sh", "-ec", script, w.Symlink(w.Dir+"/disk", "~/.cloud")).Expect(3, "real home")
			})
		})
	}
}

func TestALinkFromTheHomeIntoTheCheckoutCountsAsTheHome(t *testing.T) {
	t.Parallel()
	world.Each(t, func(_ *testing.T, w *world.World) {
		w.Write("config/settings", "text")
		link := w.Symlink(w.Path("config"), "~/.config/linked")
		asStrictSuite(w, "cat", link+"/settings").Expect(3, "real home")
		asStrictSuite(w, "cat", "config/settings").Expect(0, "text")
	})
}

func TestMuslResolvesLocalhost(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		lookup := compile(t, here+"lookup.c")
		w.Run(lookup).Expect(0, "resolved")
		asApp(t, w, lookup).Expect(0)
		asStrictSuite(w, lookup).Expect(0, "resolved")
	})
}

func TestAnAppKillsItsOwnChildInANewProcessNamespace(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	args := append([]string{"unshare", "--user", "--pid", "--fork"},
		python("import os, signal; os.kill(os.fork() or signal.pause(), 9); os.wait()")...)
	w.Run(args...).Expect(0)
	asApp(t, w, args...).Expect(0)
}

func TestASendWithAnEmptyAddressGoesToThePeer(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		args := python("import ctypes, socket; a, b = socket.socketpair(type=socket.SOCK_DGRAM); " +
			"assert ctypes.CDLL(None).sendto(a.fileno(), b'x', 1, 0, b'address', 0) == 1")
		w.Run(args...).Expect(0)
		asApp(t, w, args...).Expect(0)
	})
}

func TestAWriteThatMustFailIsNoViolationWhereverTheCheckoutLies(t *testing.T) {
	t.Parallel()
	world.Each(t, func(_ *testing.T, w *world.World) {
		for _, w.Checkout = range []string{w.Mkdir(w.Dir + "/outside"), w.Checkout} {
			asStrictSuite(w, "dash", "-c", "! echo >no/such/dir/file").Expect(0)
		}
	})
}
