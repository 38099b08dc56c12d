// Package hook is the back end of level hook. Code inside the test runner, the asker, stops each call of the standard
// library that names a file, an address, a program or a process, and asks the judge. The judge runs in the supervisor,
// gathers the remaining facts and applies the same policy as level kernel. An asker decides nothing.
//
// Of this repository it may import guard, the enforce packages backend, blame, decision, gostack, judge, landlock and
// preload, and fspath, tree, proc and shimname.
//
// # Finding the judge
//
// The judge's address is a directory in the cell, which [Address] names before the tree starts.
//
// A Python or Node asker finds it from the place of its own files, which package preload puts in the cell. If it cannot
// hook its runtime, it writes the reason to the file "unhooked" in the address and exits. The run then fails.
//
// A Go asker uses no environment variable. It reads the address from the nearest file named .scratchkit-hook in or
// above the directory of its executable. One lies beside the test binary and one in the cell, so the binary and its
// copies find the judge whatever their environment is.
//
// # Connecting
//
// Only blocking file calls are used, because Node has no synchronous sockets and another sandbox may forbid sockets.
// Each process has one connection, which no child inherits: after a fork, connect again. Threads take turns, or have
// a connection each.
//
// On Unix the address holds FIFOs:
//
//  1. Open "knock" with O_WRONLY|O_NONBLOCK, which fails if the judge is gone. Write one byte, and close it.
//  2. Open "tickets" with O_RDONLY, read exactly 8 bytes, and close it. They are the TICKET.
//  3. Open "TICKET.ask" with O_WRONLY, and then "TICKET.answer" with O_RDONLY.
//
// On Windows the file "pipe" in the address holds the name of a named pipe. Open that to read and write, and try
// again while it is busy.
//
// If any of this fails, or a connection breaks, the asker makes the directory "lost" in the address and refuses the
// call with EACCES. The run then fails.
//
// # Messages
//
// A message is one line in the form of a URL's query, such as op=file&use=look&path=%2Fetc%2Fhosts. A list repeats its
// key, and a switch is set by the value 1. Values are bytes, and UTF-8 on Windows. Only %, &, + and the newline must be
// escaped. Every question gets one answer. An empty line permits the call. Otherwise error holds the name of the error
// with which the call must fail, such as EACCES, and errno its number as a syscall.Errno.
//
// Paths are absolute, but not cleaned or resolved: the asker puts its working directory, or the directory of a
// descriptor, in front of a relative one. The questions, by the value of op:
//
//	hello    pid, parent, exe, arg (a list, as the process was started). It comes first. The answer lists permit.
//	         Python and Node set preloaded, and also get suite (the directory from which tests are named), source
//	         (a list of the project's directories) and origin (the test that started the process, if one did).
//	file     path and use, both twice for a rename or a hard link. nofollow is set if a symlink in the last element
//	         is not followed.
//	exec     path (after the search along PATH), arg and env (lists), dir (the child's working directory), fd (a list
//	         of the inherited descriptors above 2). replace is set if this process itself becomes the program.
//	         The answer to Python and Node may list arg or env, which replace those given, so that a child is hooked.
//	started  pid, after a permitted exec has made a child, or 0 if that failed. It ties the child to its test and its
//	         rule. An asker that starts several at once gives each exec an id, and repeats it here.
//	signal   pid, as kill takes it. Signal 0 needs no question.
//	bind     network, address, fd (if known). listen is set if the same call also listens.
//	listen   network, address (as getsockname gives it), fd.
//	bound    network, address (as getsockname gives it), fd. Sent after a bind has worked, and after the connect or
//	         first send of a datagram socket that had no port, so that the tree may dial that address.
//	connect  network, address, fd. send is set for a datagram that is sent to an address.
//	lookup   name, before the system's resolver is asked for a host, or for the name of an address. reverse is set
//	         for the latter, and dns for a query that never looks at the hosts file.
//
// network is tcp, udp, mptcp, ip or unix. address is IP:PORT with IPv6 in brackets, a path, or @NAME. For a host's
// name, ask lookup first and then connect for each address that is tried.
//
// The values of use:
//
//	open     open a file or list a directory. flags holds the flags of open as an unsigned number, from which the
//	         judge works out the kind of access. On Windows, flags, access and disposition are those of CreateFile.
//	look     stat, access, readlink, chdir
//	rewrite  truncate
//	create   make a symlink, a FIFO, or the new name of a hard link
//	makeDir  mkdir
//	remove   unlink, rmdir, the old name of a rename
//	replace  the new name of a rename
//	alter    change the mode, owner, times or attributes
//	share    the old name of a hard link
//
// create, makeDir, remove and replace never follow a symlink in the last element, and share does only on macOS. A call
// that works through a whole directory, such as a recursive removal in native code, asks about each entry that it will
// touch.
//
// # Naming the test
//
// Finding the test costs more than judging, so the judge asks only when it needs to know. In place of the answer it
// sends who=caller, the asker replies with one line, and goes on waiting for the answer. A Python or Node asker replies
// with test, case, file and line, as far as it knows them; test is spelled as in `lease`. A Go asker replies with
// stack, the text of runtime.Stack. To who=all it replies with that of all goroutines, and lists each subtest as its
// goroutine's id, a space and its name. If the reply names no test, the test that started the process is blamed.
//
// # Standing permits
//
// Each permit in the answer to hello is a directory in which the judge permits every use and records nothing. An asker
// may skip a file question if each path lies within a permit, has no ".." element, and if it has just seen that neither
// the permit nor any element below it is a symlink. The last element does not count if the call does not follow it. The
// asker must look at every call and remember nothing, as any process may have made a symlink or renamed a directory
// since.
//
// # The trial
//
// Once its hooks are in place, an asker looks at the path "trial" in the address through the ordinary, hooked function
// of its runtime, and ignores the error. If that question never arrives from any process, the tree was not hooked, and
// the run fails.
package hook
