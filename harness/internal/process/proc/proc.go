// Package proc reads what Linux tells about other processes: their parents and children, memory and sockets, and
// the scratch root that they belong to. On other systems the answers are empty.
package proc
