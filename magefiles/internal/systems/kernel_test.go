//go:build systems && linux

package systems

import (
	"cmp"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// A machine is a Debian kernel and the emulator that boots it.
type machine struct {
	linux, release, arch string
	// fallback is the level that a user gets when Yama forbids reading a child's memory.
	fallback string
	// signals adds the loop that looks for a file while signals arrive. It uses this machine's dash.
	signals bool
}

var machines = []machine{
	{linux: "6.1", release: "bookworm", arch: "arm64", fallback: "landlock"},
	{linux: "6.1", release: "bookworm", arch: "amd64", fallback: "landlock", signals: true},
	{linux: "5.10", release: "bullseye", arch: "amd64", fallback: "env", signals: true},
	{linux: "6.12", release: "trixie", arch: "amd64", fallback: "landlock"},
}

func TestKernel(t *testing.T) {
	t.Parallel()
	for _, m := range machines {
		t.Run(m.linux+"-"+m.arch, func(t *testing.T) {
			t.Parallel()
			dir := publicDir(t)
			m.boot(t, dir, m.plan(t, dir))
		})
	}
}

func (m machine) plan(t *testing.T, dir string) plan.Plan {
	t.Helper()
	asAnotherUser := []string{"other-user", "other-user-violation"}
	p := plan.Plan{Kit: "/kit", Dir: dir + "/case", Passes: []plan.Pass{
		{Yama: 1, Level: "kernel", Cases: core},
		{Yama: 1, UID: world.Nobody, Level: "kernel", Cases: coreAnd("closed-port", "doctor-check")},
		{Yama: 2, Level: "kernel", Cases: coreAnd(asAnotherUser...)},
		{Yama: 2, UID: world.Nobody, Level: m.fallback, Cases: core},
		control,
	}}
	if m.signals {
		text := cmp.Or(os.Getenv("SYSTEMS_TRIES"), "500")
		tries, err := strconv.Atoi(text)
		require.True(t, err == nil && tries > 0 && tries%10 == 0, "SYSTEMS_TRIES is %q; use a multiple of 10", text)
		p.Tries = tries
		p.Passes[1].Cases = append(p.Passes[1].Cases, "signal-loop", "signal-loop-under-load")
	}
	return p
}

// addSignalLoop copies the loop, the programs that it starts and their libraries into a machine's files.
func addSignalLoop(t *testing.T, files, kit string) {
	t.Helper()
	must(t, files, nil, "cp", world.Repo("testdata/safe/signals/loop.sh"), files+kit+"/checkout")
	must(t, files, nil, "sh", "-ec", `cp -L --parents "$@" $(ldd "$@" | grep -o '/\S*\.so\S*' | sort -u) .`,
		"sh", "/bin/dash", "/bin/true", "/bin/mktemp")
}

// boot builds a file system in dir, and has the machine carry out the plan.
func (m machine) boot(t *testing.T, dir string, p plan.Plan) {
	t.Helper()
	install(t, "qemu-system-x86", "qemu-system-arm", "cpio", "xz-utils")
	kernel, files := debianKernel(t, m.release, m.arch), dir+"/files"
	target{os: "linux", arch: m.arch}.buildKit(t, files+p.Kit, p.Dir)
	if m.signals {
		addSignalLoop(t, files, p.Kit)
	}
	writePlan(t, files+"/plan", p)
	require.NoError(t, os.CopyFS(files+"/modules", os.DirFS(kernel+"/modules")))
	require.NoError(t, os.CopyFS(files+"/etc", os.DirFS("testdata/etc")))
	require.NoError(t, os.Symlink(p.Kit+"/bin/guest", files+"/init"))
	must(t, files, nil, "sh", "-ec", "find . | cpio --quiet -o -H newc >../initramfs")

	qemu, console := []string{"qemu-system-x86_64"}, "ttyS0"
	if m.arch == "arm64" {
		qemu, console = []string{"qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a72"}, "ttyAMA0"
	}
	output := runSystem(t, p, append(qemu, "-accel", "tcg", "-smp", "1", "-m", "1024", "-nic", "none",
		"-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", kernel+"/vmlinuz", "-initrd", dir+"/initramfs",
		// The emulated processor has no flaws to mitigate, and a starved one can fail the check of the timer.
		"-append", "console="+console+" quiet panic=-1 mitigations=off no_timer_check")...)
	assert.Contains(t, output, "\nLinux "+m.linux+".")
}
