// Package landlock is the back end of level landlock, and also stands behind the seccomp back end. Landlock makes the
// kernel refuse what a fixed list of rules does not grant. Landlock does not say what it refused.
//
// Of this repository it may import guard, the enforce packages backend, decision, leftfiles and syspaths, and fspath
// and lazy.
package landlock
