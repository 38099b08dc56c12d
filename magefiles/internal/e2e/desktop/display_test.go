//go:build integration && linux

package desktop_test

import (
	"fmt"
	"image"
	"image/color"
	"image/png"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

var displayPrograms = []string{"Xvfb", "dbus-daemon", "xdotool", "dbus-send"}

// idle is an app with a display that does nothing.
const idle = "apps:\n  app:\n    kind: worker\n    display: true\n    run: sleep 600\n"

// busID prints the number that tells one start of a bus from another.
const busID = "dbus-send --print-reply=literal --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetId"

func TestDisplayAndBusOutliveARestartAndAReset(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		m := newMachine(t, w, displayPrograms...)
		// As root, the suite reaches the display of another account.
		w.Write("scratch.yaml", idle+"    user: nobody\n    dir: $SCRATCH_ROOT\n"+
			"    init: [xdotool getdisplaygeometry]\n    suite: sh suite.sh\n")
		w.Write("suite.sh", `set -eux
test -z "$WAYLAND_DISPLAY"
XAUTHORITY=/dev/null xdotool getdisplaygeometry && exit 1
bus=$(`+busID+`)
xdotool mousemove 11 22
for verb in restart reset; do
	scratch $verb
	xdotool getmouselocation | grep 'x:11 y:22'
	test "$(`+busID+`)" = "$bus"
done
`)
		before := w.Snapshot()
		assertNoDisplayFiles(t, w.Scratch("run", "app").Expect(0, "+ scratch reset", "Authorization required"))
		assert.Empty(t, m.dialled(t))
		w.AssertUnchanged(before)
		w.AssertNothingLeft()
	})
}

func TestOnlyWithoutADisplayDoesASuiteReachTheDevelopers(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	m := newMachine(t, w, displayPrograms...)
	w.Write("scratch.yaml", strings.Replace(idle, "display: true", "suite: {isolate: false}", 1))
	run := w.Start("scratch", "run", "app", "--", "sh", "-c", "xdotool getmouselocation & "+busID)
	var dialled []string
	world.Eventually(t, func() error {
		dialled = append(dialled, m.dialled(t)...)
		if !slices.Contains(dialled, "X") || !slices.Contains(dialled, "session bus") {
			return fmt.Errorf("only %v were dialled\n%s", dialled, run.SoFar())
		}
		return nil
	})
	run.Signal(syscall.SIGTERM)
	run.Wait()
	w.AssertNothingLeft()
}

func TestAppWithADisplayMayStillNotDialTheDevelopers(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	m := newMachine(t, w, append(displayPrograms, "logger")...)
	w.Write("scratch.yaml", idle+"    init: [sh harm.sh]\n    suite: \"true\"\n")
	w.Write("harm.sh", `logger --socket-errors=on hello
DISPLAY=:77 xdotool getmouselocation
dbus-send --system / a.b.c
true
`)
	w.Scratch("run", "app", "--learn").Expect(3, "connect @/tmp/.X11-unix/X77", "connect "+systemBus).Lacks("/dev/log")
	assert.Empty(t, m.dialled(t))
	w.AssertNothingLeft()
}

func TestFailureSavesTheScreenAsItWas(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	newMachine(t, w, append(displayPrograms, "xsetroot")...)
	w.Env["SCRATCH_ARTIFACTS"] = w.Tmp
	w.Write("scratch.yaml", idle+`    suites:
      red: sh -c 'xsetroot -solid "#c81020"; false'
      good: xsetroot -solid white
      blue: sh -c 'xsetroot -solid "#1020c8"; false'
  never:
    display: true
    init: ['xsetroot -solid "#20c810"']
    run: "false"
    suite: "true"
`)
	colourOf := func(file string) color.Color {
		picture, err := png.Decode(strings.NewReader(w.Read(w.Tmp + file)))
		require.NoError(t, err)
		assert.Equal(t, image.Rect(0, 0, 1280, 800), picture.Bounds())
		return picture.At(1279, 799)
	}
	w.Scratch("run", "app").Expect(1, "screenshot: "+w.Tmp+"/app/app.red.png")
	assert.Equal(t, color.RGBA{0xc8, 0x10, 0x20, 0xff}, colourOf("/app/app.red.png"))
	assert.Equal(t, color.RGBA{0x10, 0x20, 0xc8, 0xff}, colourOf("/app/app.blue.png"))
	pictures, _ := filepath.Glob(w.Tmp + "/app/*.png")
	assert.Len(t, pictures, 2)

	w.Scratch("run", "never").Expect(4, "screenshot: ")
	assert.Equal(t, color.RGBA{0x20, 0xc8, 0x10, 0xff}, colourOf("/never/never.png"))
	w.AssertNothingLeft()
}

func TestDisplayIsSupervised(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	newMachine(t, w, displayPrograms...)
	w.Write("scratch.yaml", idle+"    suite: sh -c 'echo begun; sleep 600'\n")

	run := w.Start("scratch", "run", "app")
	run.WaitFor("begun")
	processes := w.Processes()
	i := slices.IndexFunc(processes, func(p world.Process) bool { return strings.Contains(p.Args, "Xvfb :") })
	require.NotEqual(t, -1, i, processes)
	w.Kill(processes[i].PID, syscall.SIGKILL)
	assertNoDisplayFiles(t, run.Wait().Expect(4, "Xvfb died while it was in use", "set SCRATCH_ARTIFACTS"))
	w.AssertNothingLeft()

	// The display also works where only Landlock guards it. That cannot open /tmp, which holds the stand-in home.
	w.Mount("tmpfs", "/var/lib/xkb", "tmpfs", 0, "mode=777")
	w.Env["SCRATCH_GUARD"] = "landlock"
	run = w.Start("scratch", "run", "app")
	run.WaitFor("begun")
	run.Signal(syscall.SIGKILL)
	assertNoDisplayFiles(t, run.Wait())
	w.AssertNothingLeft()
}

func TestDisplayThatCannotStartIsExplained(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Write("scratch.yaml", idle+"    suite: \"true\"\n")
	w.Env["PATH"] = w.Mkdir(w.Dir + "/bin")
	scratch := world.ScratchBin(t)
	const install = "sudo apt-get install xvfb dbus-daemon"
	w.Run(scratch, "run", "app").Expect(2, "scratch.yaml:4", "no Xvfb and no dbus-daemon", install)
	w.Run(scratch, "doctor").Expect(2, install)

	w.Symlink(world.Need(t, "dbus-daemon"), w.Dir+"/bin/dbus-daemon")
	w.Write(w.Dir+"/bin/Xvfb", "#!/bin/sh\necho no fonts >&2\nexit 7\n")
	w.Run(scratch, "run", "app").Expect(4, "Xvfb: ended before it was ready: exit code 7", "no fonts")

	w.Write("scratch.yaml", idle+"    pass: [DISPLAY]\n    suite: {run: \"true\", env: {WAYLAND_DISPLAY: x}}\n")
	w.Run(scratch, "run", "app").Expect(2, "display: true sets DISPLAY", "display: true sets WAYLAND_DISPLAY")
	w.AssertNothingLeft()
}
