package toolchain

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

var rust = toolchain{
	name:     "rust",
	programs: []string{"cargo", "rustc", "rustdoc"},
	parts:    []string{"lib/rustlib", "lib/librustc_driver*", "lib/libstd-*", "lib/libLLVM*"},
	project:  []string{"Cargo.toml", ".cargo/config", ".cargo/config.toml", "rust-toolchain", "rust-toolchain.toml"},
	env: map[string]string{
		"CARGO_NET_OFFLINE": "true", "RUSTUP_AUTO_INSTALL": "0", "CARGO_CACHE_AUTO_CLEAN_FREQUENCY": "never",
	},
	caches: []string{".cargo/registry", ".cargo/git"},
	setup:  setupRust,

	processes: []string{"cargo", "rustc", "rustup"},
	inputs:    []string{"/.rustup/", "/.cargo/bin/", "/.cargo/registry/"},
	alsoFixes: func(v guard.Violation) bool {
		// Cargo makes its target folder under a longer name, then renames it.
		return v.Op == guard.Write && v.Process == "cargo" && strings.Contains(filepath.ToSlash(v.Target), "/target")
	},
}

func setupRust(_ context.Context, b *builder, in install) error {
	if rustup := callerDir("RUSTUP_HOME", ".rustup"); in.shimmed && fspath.Exists(rustup) && !b.tooBroad(rustup) {
		b.Env["RUSTUP_HOME"] = rustup
		b.Env["RUSTUP_TOOLCHAIN"] = prefix(in.program)
		b.allowRead(filepath.Join(rustup, "settings.toml"))
	}
	// Cargo rebuilds a dependency whose path has changed, so its home is kept too.
	top, err := b.cacheDir("rust")
	if err != nil {
		return err
	}
	b.Env["CARGO_HOME"] = filepath.Join(top, "cargo")
	// A test that builds a crate in its temporary folder expects the output there.
	if !b.unnamed || b.projectHas("Cargo.toml") {
		b.Env["CARGO_TARGET_DIR"] = filepath.Join(top, "target")
	}
	// Only downloads are shared. Cargo unpacks them into the home that it is given.
	for _, name := range []string{"registry/index", "registry/cache", "git/db"} {
		downloads := filepath.Join(callerDir("CARGO_HOME", ".cargo"), name)
		if !fspath.Exists(downloads) {
			continue
		}
		if err := b.link(top, filepath.Join("cargo", name), downloads); err != nil {
			return err
		}
		b.allowRead(downloads)
		addNew(&b.Ignore.Write, downloads)
	}
	return nil
}
