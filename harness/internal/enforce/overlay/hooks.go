package overlay

import (
	"fmt"
	"slices"
	"strings"
)

// A hook is a statement that goes at the top of a function of the standard library.
type hook struct {
	// function is NAME or TYPE.NAME.
	pkg, function string
	// In statement, $1 and up stand for the parameters, $0 for the receiver, and ${r1} and up for named results.
	statement string
	// since is the first minor version of Go that must have the function. It is hooked in any version that has it.
	since int
	// raw asks for a copy of the function without the hook.
	raw bool
}

// A system is what the overlay for one GOOS holds.
type system struct {
	hooks []hook
	// added maps the names of new files, below GOROOT/src, to their sources in the directory asker.
	added map[string]string
}

// The name of a new file in package os sorts last, so that its init function runs after that which sets os.Args.
var systems = map[string]system{
	"linux": {slices.Concat(commonHooks, unixHooks, linuxHooks), map[string]string{
		"syscall/scratchkit.go": "asker.go.txt", "syscall/scratchkit_unix.go": "unix.go.txt",
		"syscall/scratchkit_linux.go": "linux.go.txt", "os/zz_scratchkit.go": "os.go.txt",
		"testing/scratchkit.go": "testing.go.txt",
	}},
	"darwin": {slices.Concat(commonHooks, unixHooks, darwinHooks), map[string]string{
		"syscall/scratchkit.go": "asker.go.txt", "syscall/scratchkit_unix.go": "unix.go.txt",
		"syscall/scratchkit_darwin.go": "darwin.go.txt", "os/zz_scratchkit.go": "os.go.txt",
		"testing/scratchkit.go": "testing.go.txt",
	}},
	"windows": {slices.Concat(commonHooks, windowsHooks), map[string]string{
		"syscall/scratchkit.go": "asker.go.txt", "syscall/scratchkit_windows.go": "windows.go.txt",
		"os/zz_scratchkit.go": "os.go.txt", "testing/scratchkit.go": "testing.go.txt",
	}},
}

// packages lists the packages that have hooks.
func (s system) packages() (list []string) {
	for _, h := range s.hooks {
		list = append(list, h.pkg)
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// asks returns a hook that calls the asker, and returns its refusal after the given other results.
// The names of the asker's functions start with Scratchkit, which question leaves out.
func asks(pkg, function, question string, results ...string) hook {
	question = "Scratchkit" + question
	if pkg != "syscall" {
		question = "syscall." + question
	}
	returned := strings.Join(append(results, "refusal"), ", ")
	return hook{pkg: pkg, function: function, statement: "if refusal := " + question + "; refusal != nil { return " +
		returned + " }"}
}

func (h hook) from(minor int) hook {
	h.since = minor
	return h
}

func (h hook) withRawCopy() hook {
	h.raw = true
	return h
}

// then adds a statement that runs if the call is permitted.
func (h hook) then(statement string) hook {
	h.statement += "; " + statement
	return h
}

var commonHooks = []hook{{pkg: "testing", function: "tRunner", statement: "defer scratchkitRunning($1.name)()"}}

// internalUnix holds the wrappers that package syscall, which is frozen, did not get.
const internalUnix = "internal/syscall/unix"

// unixHooks are for the functions that Linux and macOS have in common.
var unixHooks = []hook{
	asks("syscall", "openat", `Open($1, $2, $3)`, "-1").withRawCopy(),
	asks("syscall", "fstatat", `File("look", $1, $2, $4)`).withRawCopy(),
	asks("syscall", "unlinkat", `File("remove", $1, $2, 0)`),
	asks("syscall", "utimensat", `File("alter", $1, $2, $4)`),
	asks("syscall", "Chdir", `Path("look", $1)`),
	asks("syscall", "Statfs", `Path("look", $1)`),
	asks("syscall", "Truncate", `Path("rewrite", $1)`),
	asks("syscall", "Fchmod", `Descriptor("alter", $1)`),
	asks("syscall", "Fchown", `Descriptor("alter", $1)`),
	asks("syscall", "Utimes", `Path("alter", $1)`),
	asks(internalUnix, "Readlinkat", `File("look", $1, $2, syscall.ScratchkitNoFollow)`, "0").from(24),
	asks(internalUnix, "Mkdirat", `File("makeDir", $1, $2, 0)`).from(24),
	asks(internalUnix, "Fchownat", `File("alter", $1, $2, $5)`).from(25),
	asks(internalUnix, "Renameat", `Rename($1, $2, $3, $4)`).from(25),
	asks(internalUnix, "Linkat", `Link($1, $2, $3, $4)`).from(25),
	asks(internalUnix, "Symlinkat", `File("create", $2, $3, 0)`).from(25),

	{pkg: "syscall", function: "forkExec", statement: `launch, refusal := ScratchkitStart($1, $2, $3); ` +
		`if refusal != nil { return 0, refusal }; defer ScratchkitStarted(launch, &${r1})`},
	asks("syscall", "Exec", `Exec($1, $2, $3)`),
	asks("syscall", "Kill", `Signal($1, $2)`),

	asks("syscall", "Bind", `Address("bind", $1, $2)`).then(`defer ScratchkitBound($1, &${r1})`),
	asks("syscall", "Listen", `Listen($1)`).then(`defer ScratchkitBound($1, &${r1})`),
	asks("syscall", "Connect", `Address("connect", $1, $2)`).then(`defer ScratchkitConnected($1, &${r1})`),
	asks("syscall", "Sendto", `Address("send", $1, $4)`),
	asks("syscall", "sendtoInet4", `Address("send", $1, $4)`),
	asks("syscall", "sendtoInet6", `Address("send", $1, $4)`),
	asks("syscall", "SendmsgN", `Address("send", $1, $4)`, "0"),
	asks("syscall", "sendmsgNInet4", `Address("send", $1, $4)`, "0"),
	asks("syscall", "sendmsgNInet6", `Address("send", $1, $4)`, "0"),

	// Go's own resolver dials its server like any other. These call that of the C library.
	looksUp("cgoLookupHostIP", "$2", ""),
	looksUp("cgoLookupAddrPTR", "$1", "reverse"),
	looksUp("cgoResSearch", "$1", "dns"),
}

func looksUp(function, name, kind string) hook {
	const statement = `if refusal := syscall.ScratchkitLookup(%s, %q); refusal != nil { ` +
		`return nil, &DNSError{Err: refusal.Error(), Name: %[1]s} }`
	return hook{pkg: "net", function: function, statement: fmt.Sprintf(statement, name, kind)}
}

// On Linux, functions such as Mkdir and Stat call the ones below.
var linuxHooks = []hook{
	asks("syscall", "readlinkat", `File("look", $1, $2, ScratchkitNoFollow)`, "-1").withRawCopy(),
	asks("syscall", "Mkdirat", `File("makeDir", $1, $2, 0)`).withRawCopy(),
	asks("syscall", "Mknodat", `File("create", $1, $2, 0)`),
	asks("syscall", "symlinkat", `File("create", $2, $3, 0)`),
	asks("syscall", "linkat", `Link($1, $2, $3, $4)`),
	asks("syscall", "Renameat", `Rename($1, $2, $3, $4)`),
	asks("syscall", "Faccessat", `File("look", $1, $2, $4)`),
	asks("syscall", "Fchmodat", `File("alter", $1, $2, $4)`),
	asks("syscall", "Fchownat", `File("alter", $1, $2, $5)`),
	asks("syscall", "Futimesat", `File("alter", $1, $2, 0)`),
	asks("syscall", "Utime", `Path("alter", $1)`),
	asks("syscall", "Setxattr", `Path("alter", $1)`),
	asks("syscall", "Removexattr", `Path("alter", $1)`),
	asks("syscall", "Getxattr", `Path("look", $1)`, "-1"),
	asks("syscall", "Listxattr", `Path("look", $1)`, "-1"),
	asks("syscall", "InotifyAddWatch", `Path("look", $2)`, "-1"),
	asks("syscall", "Tgkill", `Signal($1, $3)`),
	asks(internalUnix, "Openat", `Open($1, $2, $3)`, "0"),
	asks(internalUnix, "Fstatat", `File("look", $1, $2, $4)`),
	asks(internalUnix, "Unlinkat", `File("remove", $1, $2, 0)`),
	asks("os", "Process.pidfdSendSignal", `Signal($0.Pid, $1)`).from(23),
}

var darwinHooks = []hook{
	asks("syscall", "Open", `Open(scratchkitCwd, $1, $2)`, "-1"),
	asks("syscall", "Stat", `Path("look", $1)`),
	asks("syscall", "Access", `Path("look", $1)`),
	asks("syscall", "Lstat", `File("look", scratchkitCwd, $1, ScratchkitNoFollow)`),
	asks("syscall", "Readlink", `File("look", scratchkitCwd, $1, ScratchkitNoFollow)`, "-1"),
	asks("syscall", "Mkdir", `Path("makeDir", $1)`).withRawCopy(),
	asks("syscall", "Mkfifo", `Path("create", $1)`),
	asks("syscall", "Mknod", `Path("create", $1)`),
	asks("syscall", "Symlink", `Path("create", $2)`),
	asks("syscall", "Link", `Link(scratchkitCwd, $1, scratchkitCwd, $2)`),
	asks("syscall", "Rename", `Rename(scratchkitCwd, $1, scratchkitCwd, $2)`),
	asks("syscall", "Unlink", `Path("remove", $1)`),
	asks("syscall", "Rmdir", `Path("remove", $1)`),
	asks("syscall", "Chmod", `Path("alter", $1)`),
	asks("syscall", "Chown", `Path("alter", $1)`),
	asks("syscall", "Chflags", `Path("alter", $1)`),
	asks("syscall", "Lchown", `File("alter", scratchkitCwd, $1, ScratchkitNoFollow)`),
	asks("syscall", "Futimes", `Descriptor("alter", $1)`),
	asks(internalUnix, "faccessat", `File("look", $1, $2, 0)`).from(24),
	asks(internalUnix, "Fchmodat", `File("alter", $1, $2, $4)`).from(25),
}

// internalWindows holds the wrappers that package syscall, which is frozen, did not get.
const internalWindows = "internal/syscall/windows"

// ntName is the directory and the name in the third parameter of NtCreateFile and NtOpenFile.
const ntName = `$3.RootDirectory, $3.ObjectName.Buffer, $3.ObjectName.Length`

// On Windows a handle can only do what its open has asked for, so no call that takes a handle needs a hook.
var windowsHooks = []hook{
	asks("syscall", "Open", `Open($1, $2)`, "InvalidHandle"),
	asks("syscall", "CreateFile", `CreateFile($1, $2, $5, $6)`, "InvalidHandle").withRawCopy(),
	asks("syscall", "GetFileAttributes", `Wide("look", $1)`, "INVALID_FILE_ATTRIBUTES").withRawCopy(),
	asks("syscall", "GetFileAttributesEx", `Wide("look", $1)`),
	asks("syscall", "FindFirstFile", `Wide("look", $1)`, "InvalidHandle"),
	asks("syscall", "SetCurrentDirectory", `CreateFile($1, 0, OPEN_EXISTING, 0)`),
	asks("syscall", "SetFileAttributes", `Wide("alter", $1)`),
	asks("syscall", "CreateDirectory", `Wide("makeDir", $1)`).withRawCopy(),
	asks("syscall", "RemoveDirectory", `Wide("remove", $1)`),
	asks("syscall", "DeleteFile", `Wide("remove", $1)`),
	asks("syscall", "CreateSymbolicLink", `Wide("create", $1)`),
	asks("syscall", "CreateHardLink", `WidePair("share", $2, "create", $1)`),
	asks("syscall", "MoveFile", `WidePair("remove", $1, "replace", $2)`),
	asks(internalWindows, "MoveFileEx", `WidePair("remove", $1, "replace", $2)`),
	// These two look at the file too, which would be reported apart.
	asks("syscall", "Chmod", `Path("alter", $1)`),
	{pkg: "os", function: "Remove", statement: `if refusal := syscall.ScratchkitPath("remove", $1); ` +
		`refusal != nil { return &PathError{Op: "remove", Path: $1, Err: refusal} }`},

	// os.Root and os.RemoveAll use these.
	asks(internalWindows, "NtCreateFile", `OpenAt(`+ntName+`, $2, $8, $9)`),
	asks(internalWindows, "NtOpenFile", `OpenAt(`+ntName+`, $2, FILE_OPEN, $6)`),
	asks(internalWindows, "Renameat", `PairAt("remove", $1, $2, "replace", $3, $4)`).from(25),
	asks(internalWindows, "Linkat", `PairAt("share", $1, $2, "create", $3, $4)`).from(25),

	{pkg: "syscall", function: "StartProcess", statement: `launch, refusal := ScratchkitStart($1, $2, $3); ` +
		`if refusal != nil { return 0, 0, refusal }; defer ScratchkitStarted(launch, &${r1})`},
	{pkg: "os", function: "Process.signal", statement: `if $1 == Kill { if refusal := syscall.ScratchkitSignal(` +
		`$0.Pid, syscall.SIGKILL); refusal != nil { return NewSyscallError("TerminateProcess", refusal) } }`},

	asks("syscall", "Bind", `Address("bind", $1, $2)`).then(`defer ScratchkitBound($1, &${r1})`),
	asks("syscall", "Listen", `Listen($1)`),
	asks("syscall", "Connect", `Address("connect", $1, $2)`).then(`defer ScratchkitConnected($1, &${r1})`),
	asks("syscall", "ConnectEx", `Address("connect", $1, $2)`),
	asks("syscall", "WSASendto", `Address("send", $1, $6)`),
	asks("syscall", "wsaSendtoInet4", `Address("send", $1, $6)`),
	asks("syscall", "wsaSendtoInet6", `Address("send", $1, $6)`),
	asks(internalWindows, "WSASendMsg", `SendMessage($1, $2.Name)`),

	asks("syscall", "GetAddrInfoW", `Resolve($1)`),
	asks("syscall", "DnsQuery", `Lookup($1, "dns")`),
}
