package landlock

import (
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/leftfiles"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// leastBackstopABI is 2 because ABI 1 forbids every rename between directories.
const leastBackstopABI = 2

// Backstop makes the kernel refuse this thread's writes outside the policy, for those that another back end misses.
// It never refuses what the policy permits, because that refusal would not be reported.
func Backstop(c backend.Config) error {
	if c.Status.LandlockABI < leastBackstopABI {
		return nil
	}
	return restrictThread(c, scope{})
}

// backstopDirs lists the folders in which the policy lets a path be created, replaced or removed.
// Landlock can only permit that for a whole folder, with all that is below it.
func backstopDirs(p *guard.Policy) (dirs []string) {
	for _, path := range slices.Concat(p.Grant.Write, toolchainWrites(p)) {
		dirs = append(dirs, fspath.Nearest(fspath.FixedPart(filepath.Dir(path))))
	}
	for _, dir := range p.Grant.Create {
		dirs = append(dirs, fspath.Nearest(fspath.FixedPart(dir)))
	}
	if p.EnforcesStandard() {
		dirs = append(dirs, p.Wider.Checkouts...)
		if p.Suite == "" && p.Self != "" {
			dirs = append(dirs, filepath.Dir(p.Self)) // or Landlock would refuse a hard link to the test binary
		}
	}
	if !p.Test || p.EnforcesStandard() {
		dirs = append(dirs, p.Wider.Temporary...)
	}
	if !p.Test && fspath.Exists(leftfiles.Journal(p.CreatedRecords).Earlier()) {
		dirs = append(dirs, p.Wider.Checkouts...)
	}
	return dirs
}

// UnprotectedInHome lists the folders of the real home, outside the checkout, in which [Backstop] permits more than
// the policy does.
func UnprotectedInHome(status guard.Status, p *guard.Policy) []string {
	if status.LandlockABI < leastBackstopABI {
		return nil
	}
	var open []string
	for _, dir := range slices.Concat(p.Own, backstopDirs(p)) {
		dir = anchor(dir)
		for _, home := range p.Homes {
			if fspath.Within(home, dir) {
				open = append(open, home)
			} else if fspath.Within(dir, home) && !fspath.WithinAny(dir, slices.Concat(p.Own, p.Wider.Checkouts)) &&
				!fspath.CoveredByAny(dir, p.Grant.Write) {
				open = append(open, dir)
			}
		}
	}
	slices.Sort(open)
	return slices.Compact(open)
}
