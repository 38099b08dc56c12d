package overlay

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
