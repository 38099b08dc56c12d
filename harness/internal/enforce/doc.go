// Package enforce is the guard's Linux back end. A seccomp filter hands each
// call that names a file, an address, a program or a process to a [Monitor] in
// the supervisor, which gathers the facts, asks the policy and answers.
// Landlock stands behind it, or alone where no listener can be had.
package enforce
