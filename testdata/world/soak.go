//go:build linux && soak

package world

const soak = true
