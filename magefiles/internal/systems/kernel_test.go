//go:build systems && linux

package systems

import (
	"cmp"
	"os"
	"slices"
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
	// fallback is the level that a user's app gets when Yama forbids reading a child's memory.
	fallback string
}

var machines = []machine{
	{linux: "6.1", release: "bookworm", arch: "arm64", fallback: "landlock"},
	{linux: "6.1", release: "bookworm", arch: "amd64", fallback: "landlock"},
	{linux: "5.10", release: "bullseye", arch: "amd64", fallback: "env"},
	{linux: "6.12", release: "trixie", arch: "amd64", fallback: "landlock"},
}

// A processor says how to compile C for one, and how to emulate it.
type processor struct {
	compiler, console string
	qemu, packages    []string
}

var processors = map[string]processor{
	"amd64": {
		compiler: "gcc", console: "ttyS0",
		// Without a source of random numbers, the kernel computes for a second to get its first.
		qemu:     []string{"qemu-system-x86_64", "-cpu", "qemu64,+rdrand"},
		packages: []string{"qemu-system-x86", "gcc", "libc6-dev"},
	},
	"arm64": {
		compiler: "aarch64-linux-gnu-gcc", console: "ttyAMA0",
		qemu:     []string{"qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a72"},
		packages: []string{"qemu-system-arm", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"},
	},
}

// quickKernel turns off what costs time under emulation and has no bearing on the guard: checks at boot, hardening,
// huge pages, which each new process would have to clear, and on amd64 the string instructions (feature 112).
const quickKernel = "no_timer_check cryptomgr.notests mitigations=off init_on_alloc=0 hardened_usercopy=off " +
	"transparent_hugepage=never clearcpuid=112 random.trust_cpu=on"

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
	once := []string{"closed-port", "doctor-check", "signal-handlers", "signal-loop", "signal-loop-under-load"}
	p := plan.Plan{Kit: "/kit", Dir: dir + "/case", Passes: []plan.Pass{
		{Yama: 1, Level: "kernel", Cases: core},
		{Yama: 1, UID: world.Nobody, Level: "kernel", Cases: coreAnd(once...)},
		{Yama: 2, Level: "kernel", Cases: coreAnd("other-user", "other-user-violation")},
		{Yama: 2, UID: world.Nobody, Level: m.fallback, TestLevel: "hook", Cases: core},
		{Yama: 2, UID: world.Nobody, Guard: m.fallback, Level: m.fallback, Cases: []string{"test", "test-violation"}},
		control,
	}}
	var err error
	text := cmp.Or(os.Getenv("SYSTEMS_TRIES"), "1000")
	p.Tries, err = strconv.Atoi(text)
	require.True(t, err == nil && p.Tries > 0 && p.Tries%10 == 0, "SYSTEMS_TRIES is %q; use a multiple of 10", text)
	return withChosenCases(t, p)
}

// boot builds a file system in dir, and has the machine carry out the plan.
func (m machine) boot(t *testing.T, dir string, p plan.Plan) {
	t.Helper()
	cpu := processors[m.arch]
	install(t, append([]string{"cpio", "xz-utils"}, cpu.packages...)...)
	debian, files := debianSystem(t, m.release, m.arch), dir+"/files"
	must(t, "", nil, "cp", "-a", debian+"/files", files)
	kit, signals := files+p.Kit, world.Repo("testdata/safe/signals")
	linux := target{os: "linux", arch: m.arch}
	linux.buildKit(t, kit, p.Dir)
	overlay, replaced := linux.hookOverlay(t)
	linux.addHookedTest(t, kit, p.Dir, overlay, replaced)
	must(t, "", nil, "cp", signals+"/loop.sh", kit+"/checkout")
	programs := map[string]string{
		"signals": signals + "/signals.c", "handlers": signals + "/handlers.c", "arguments": "testdata/arguments.c",
	}
	for name, source := range programs {
		must(t, "", nil, cpu.compiler, "-static", "-s", "-w", "-o", dir+"/"+name, source)
		require.NoError(t, os.Rename(dir+"/"+name, kit+"/bin/"+name))
	}
	writePlan(t, files+"/plan", p)
	require.NoError(t, os.CopyFS(files+"/etc", os.DirFS("testdata/etc")))
	require.NoError(t, os.Symlink(p.Kit+"/bin/guest", files+"/init"))
	must(t, files, nil, "sh", "-ec", "find . | cpio --quiet -o -H newc >../initramfs")

	output := runSystem(t, p, slices.Concat(cpu.qemu, []string{
		"-accel", "tcg", "-smp", "1", "-m", "1024", "-nic", "none",
		// The guest's clock counts instructions. So a busy host trips no time limit, and a wait costs nothing.
		"-icount", "shift=0,sleep=off",
		"-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", debian + "/vmlinuz", "-initrd", dir + "/initramfs",
		"-append", "console=" + cpu.console + " quiet panic=-1 " + quickKernel,
	})...)
	assert.Contains(t, output, "\nLinux "+m.linux+".")
}
