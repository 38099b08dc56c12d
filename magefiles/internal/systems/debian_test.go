//go:build systems && linux

package systems

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

var aptLock sync.Mutex

// install installs those Debian packages that this machine lacks.
func install(t *testing.T, packages ...string) {
	t.Helper()
	aptLock.Lock()
	defer aptLock.Unlock()
	missing := slices.DeleteFunc(packages, func(name string) bool {
		status, _ := exec.Command("dpkg-query", "-W", "-f", "${Status}", name).Output() // it fails for an unknown one
		return strings.HasSuffix(string(status), " ok installed")
	})
	if len(missing) > 0 {
		must(t, "", nil, "apt-get", "update", "-qq")
		must(t, "", []string{"DEBIAN_FRONTEND=noninteractive"},
			append([]string{"apt-get", "install", "-qq", "-y", "--no-install-recommends"}, missing...)...)
	}
}

// socketModules answer the guard's questions about sockets. They are listed in the order in which they load.
var socketModules = []string{"inet_diag", "tcp_diag", "udp_diag", "unix_diag"}

// unpack takes from the packages in the working directory what [debianSystem] returns, and puts it in $0.
// Its arguments are the names of modules.
const unpack = `dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --wildcards './boot/vmlinuz-*' '*_diag.ko*'
	find . -name '*.ko.xz' -exec xz -d {} +
	cp boot/vmlinuz-* "$0/vmlinuz"
	files=$0/files n=0
	mkdir -p "$files/modules"
	for name; do n=$((n + 1)); cp "$(find . -name "$name.ko")" "$files/modules/$n-$name.ko"; done
	for dir in bin lib lib64; do mkdir -p "$files/usr/$dir"; ln -sfT "usr/$dir" "$files/$dir"; done
	extract() { tar -x -C "$files" --keep-directory-symlink --wildcards "$@"; }
	dpkg-deb --fsys-tarfile dash_*.deb | extract '*/bin/dash'
	dpkg-deb --fsys-tarfile libc6_*.deb | extract '*/libc[.-]*' '*/ld-*'`

// debianSystem returns a directory with the cloud kernel of a Debian release, as vmlinuz. Its directory files is the
// start of a root file system: socketModules, and dash with its libraries.
func debianSystem(t *testing.T, release, arch string) string {
	t.Helper()
	return world.CachedOnce(t, "debian-"+release+"-"+arch, func(dir string) error {
		work := t.TempDir()
		if err := downloadPackages(work, release, arch); err != nil {
			return err
		}
		return world.Host(work, nil, append([]string{"sh", "-ec", unpack, dir}, socketModules...)...)
	})
}

// downloadPackages puts the kernel, dash and libc in dir. It gives apt lists of its own, to spare the machine's.
func downloadPackages(dir, release, arch string) error {
	mirror, err := debianMirror()
	if err != nil {
		return err
	}
	source := fmt.Sprintf("deb [target=Packages] %s %s main\n", mirror, release)
	err = errors.Join(os.WriteFile(filepath.Join(dir, "sources.list"), []byte(source), 0o644),
		os.MkdirAll(filepath.Join(dir, "lists", "partial"), 0o755))
	if err != nil {
		return err
	}
	var options []string
	for _, option := range []string{
		"Dir::Etc::SourceList=" + dir + "/sources.list", "Dir::Etc::SourceParts=-",
		"Dir::State::Lists=" + dir + "/lists", "Acquire::GzipIndexes=false",
		"Dir::Cache=" + dir, "Dir::Cache::pkgcache=pkgcache.bin", "Dir::State::Status=/dev/null",
		"APT::Architecture=" + arch, "APT::Architectures=" + arch, "APT::Sandbox::User=root",
	} {
		options = append(options, "-o", option)
	}
	if err := world.Host(dir, nil, append([]string{"apt-get", "update", "--error-on=any"}, options...)...); err != nil {
		return err
	}
	depends, err := exec.Command("apt-cache", append(options, "depends", "linux-image-cloud-"+arch)...).CombinedOutput()
	name := regexp.MustCompile(`linux-image-\d\S+`).Find(depends)
	if err != nil || name == nil {
		return errors.Join(err, fmt.Errorf("%s has no cloud kernel for %s: %s", release, arch, depends))
	}
	return world.Host(dir, nil, append([]string{"apt-get", "download", string(name), "dash", "libc6"}, options...)...)
}

// debianMirror returns the address from which this machine installs Debian's packages.
func debianMirror() (string, error) {
	out, err := exec.Command("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").Output()
	mirror, _, _ := strings.Cut(string(out), "\n")
	if err != nil || mirror == "" {
		return "", errors.Join(err, errors.New("apt knows no mirror of Debian; run apt-get update"))
	}
	return mirror, nil
}
