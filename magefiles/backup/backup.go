// Package backup holds the mage target scratch:backup, for a repo with an app
// of that name. Import it in a magefile with the comment "//mage:import scratch".
package backup

import (
	"context"

	"github.com/scratchkit/scratchkit/magefiles/internal/target"
	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

// Backup boots the app named backup in a scratch root and runs its suite.
// Words after -- and in SUITE_ARGS are appended to the suite's command.
// This target comes from scratchkit.
func Backup(ctx context.Context) error {
	return target.Do(func(c verbs.Caller, words []string) error { return c.Run(ctx, "backup", words) }, "backup")
}
