//go:build integration && linux

package layout

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// Every end-to-end test trusts the world's checks, so these show that they can fail.

func TestWorldSeesADaemonAndARoot(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		require.NoError(t, w.Left())
		w.Run("env", "-i", "setsid", "-f", "sleep", "600").Expect(0)
		list := w.Processes()
		require.Len(t, list, 1)
		require.Error(t, w.Left())
		assert.False(t, world.New(t).Kill(list[0].PID, syscall.SIGKILL), "another world may not end it")
		assert.True(t, w.Kill(list[0].PID, syscall.SIGKILL))
		w.AssertNothingLeft()

		w.Mkdir(w.Base + "/web-1234")
		require.ErrorContains(t, w.Left(), "web-1234")
	})
}

func TestWorldSeesEveryChangeToTheHome(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		for _, script := range []string{
			"echo x >>notes.txt", "chmod 600 notes.txt", "touch -d 2001-01-01 notes.txt", "rm notes.txt",
			"touch gone; rm gone",
		} {
			w.Age("~")
			before := w.Snapshot(".")
			w.Write("excepted", script)
			w.AssertUnchanged(before)
			w.Do(world.Cmd{Args: []string{"sh", "-c", script}, Dir: "~"}).Expect(0)
			assert.NotEmpty(t, w.Changes(before), script)
		}
	})
}

func TestWorldRunsGoOfflineAsItsUserAndInheritsNothing(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", "secret")
	world.Each(t, func(_ *testing.T, w *world.World) {
		w.Run("id", "-u").Expect(0, fmt.Sprintln(w.UID))
		w.Run("env").Expect(0, "HOME="+w.Home).Lacks("secret")
		w.Clone(".")
		before := w.Snapshot()
		w.Run("go", "build", "./ports").Expect(0)
		w.AssertUnchanged(before)
	})
}

func TestWorldsShareLinkedTestsButNoResults(t *testing.T) {
	const test = "package a\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) { t.Log(%q) }\n"
	for _, word := range []string{"first", "first", "second"} {
		t.Run(word, func(t *testing.T) {
			w := world.New(t)
			w.Files(map[string]string{"go.mod": "module a\n", "a_test.go": fmt.Sprintf(test, word)})
			w.Run("go", "test", "-v", ".").Expect(0, word).Lacks("(cached)")
			w.Run("go", "test", "-v", ".").Expect(0, word, "(cached)")
		})
	}
}

func TestWorldNamespacesArePrivate(t *testing.T) {
	passwd, err := os.ReadFile("/etc/passwd")
	require.NoError(t, err)
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork("192.0.2.1", "2001:db8::1")
		w.StandInAccount()
		w.Run("getent", "passwd", fmt.Sprint(w.UID)).Expect(0, w.Home)
		assert.Equal(t, 1, strings.Count(w.Run("ip", "-o", "link").Expect(0).Stdout, "UP,"))
		for _, ip := range []string{"192.0.2.1", "2001:db8::1"} {
			w.Listen("tcp", net.JoinHostPort(ip, "80"))
			w.Run("bash", "-c", "echo >/dev/tcp/"+ip+"/80").Expect(0)
		}
		outside, err := os.ReadFile("/etc/passwd")
		require.NoError(t, err)
		assert.Equal(t, passwd, outside)
	})
}
