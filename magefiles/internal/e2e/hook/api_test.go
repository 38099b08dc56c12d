//go:build integration && linux

package hook

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// excuses gives, for each reason, the functions that take a string or an address and need no hook.
var excuses = map[string]string{
	"the string is a variable's name or value": "os.Expand os.ExpandEnv os.Getenv os.LookupEnv os.Setenv os.Unsetenv",
	"the string is data, or only a label":      "os.File.WriteString os.NewFile os.NewSyscallError",
	"it only parses or converts": `net.JoinHostPort net.ParseCIDR net.ParseIP net.ParseMAC net.SplitHostPort
		net.ResolveUnixAddr net.TCPAddrFromAddrPort net.UDPAddrFromAddrPort`,
	"it reads the machine's own list of interfaces or services, as every policy permits": `net.InterfaceByName
		net.LookupPort net.Resolver.LookupPort`,
}

// onlyForRoot need a raw socket, which the system refuses to other users before there is anything to judge.
var onlyForRoot = regexp.MustCompile(`(Dial|Listen)IP$|IPConn`)

// takingPathsOrAddresses lists the exported functions and methods of os and net that have such a parameter.
func takingPathsOrAddresses(t *testing.T, goroot string) (names []string) {
	pathOrAddress := regexp.MustCompile(`\bstring$|Addr(Port)?$`)
	for _, name := range []string{"os", "net"} {
		pkg, err := build.ImportDir(filepath.Join(goroot, "src", name), 0)
		require.NoError(t, err)
		for _, source := range pkg.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(pkg.Dir, source), nil, 0)
			require.NoError(t, err)
			for _, declaration := range file.Decls {
				f, isFunc := declaration.(*ast.FuncDecl)
				if !isFunc || !f.Name.IsExported() || !slices.ContainsFunc(f.Type.Params.List, func(p *ast.Field) bool {
					return pathOrAddress.MatchString(types.ExprString(p.Type))
				}) {
					continue
				}
				if f.Recv == nil {
					names = append(names, name+"."+f.Name.Name)
				} else if on := strings.Trim(types.ExprString(f.Recv.List[0].Type), "*"); ast.IsExported(on) {
					names = append(names, name+"."+on+"."+f.Name.Name)
				}
			}
		}
	}
	return names
}

// checkEveryFunction returns the process that the fixture tries to kill.
func checkEveryFunction(t *testing.T, w *world.World, goroot string) *world.Proc {
	w.PrivateNetwork("192.0.2.53")
	w.Replace("/etc/resolv.conf", "nameserver 192.0.2.53\noptions timeout:1 attempts:1\n")
	w.Replace("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
	w.Listen("tcp", "127.0.0.1:5432")
	w.ListenPacket("udp", "127.0.0.1:5432")
	w.ListenPacket("unixgram", "@daemon")
	stranger := w.Start("sleep", "3600")
	w.Env["STRANGER"] = strconv.Itoa(stranger.PID)
	checkOut(w, "strict", "allow: {list: [~/listed]}")
	for _, name := range strings.Fields("file a b/file c d e f dir/file") {
		w.Write("~/listed/"+name, "precious")
	}
	w.Symlink("file", "~/listed/link")
	before := w.Snapshot()

	r := guarded(t, w, goArgs("./api", ".*"))
	r.Expect(3, "guard: hook")
	w.AssertUnchanged(before)
	assert.False(t, stranger.Exited())
	var blamed string
	for _, v := range r.Violations {
		blamed += blamedLine(w, v)
	}
	tried := outcomes(r.Result)
	for name, outcome := range tried {
		assert.NotEqual(t, "<nil>", outcome, name)
		assert.True(t, strings.Contains(blamed, `"`+name+`"`), "%s was not reported; it gave: %s", name, outcome)
	}
	excused := strings.Fields(strings.Join(slices.Collect(maps.Values(excuses)), " "))
	listed := takingPathsOrAddresses(t, goroot)
	require.Subset(t, listed, excused)
	for _, name := range listed {
		needsNoTry := slices.Contains(excused, name) || w.UID != 0 && onlyForRoot.MatchString(name)
		assert.True(t, tried[name] != "" || needsNoTry, "%s is neither tried by the fixture nor excused", name)
	}
	t.Logf("%d functions listed, %d excused, %d tried", len(listed), len(excused), len(tried))
	return stranger
}

func TestEveryFunctionThatTakesAPathOrAnAddressIsHooked(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		stranger := checkEveryFunction(t, w, w.Env["GOROOT"])

		for name, outcome := range outcomes(plain(w, goArgs("./api", ".*")).Expect(0)) {
			if !strings.HasPrefix(outcome, "lookup ") { // no name server answers
				assert.Equal(t, "<nil>", outcome, "%s without the guard", name)
			}
		}
		stranger.Wait().Expect(128 + int(syscall.SIGKILL))
	})
}
