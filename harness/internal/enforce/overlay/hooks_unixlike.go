package overlay

import "fmt"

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
