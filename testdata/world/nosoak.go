//go:build linux && !soak

package world

// Soak reports whether the build tag soak is set, as it is in CI.
const Soak = false
