// Package seccomp is the back end of level kernel.
//
// A seccomp filter stops each system call that names a file, an address, a program or a process. A monitor in the
// supervisor reads the call's arguments from the stopped thread, gathers the facts, asks the policy, and then lets the
// call continue or makes it fail.
//
// Of this repository it may import guard, the enforce packages backend, blame, decision, judge and landlock, and
// fspath, proc and reexec.
package seccomp
