// Package landlock is the back end of level landlock, and also stands behind the seccomp back end. Landlock makes
// the kernel refuse what a fixed list of rules does not grant. It does not say what it refused.
package landlock
