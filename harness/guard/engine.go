package guard

import "github.com/scratchkit/scratchkit/harness/internal/enforce/decision"

// These names remain until their importers use package decision.
type (
	Rule           = decision.Rule
	NetAccess      = decision.NetAccess
	ExecAccess     = decision.ExecAccess
	Holder         = decision.Holder
	Probes         = decision.Probes
	Wider          = decision.Wider
	ToolchainGrant = decision.ToolchainGrant
)

// So do these.
const (
	Nobody   = decision.Nobody
	Tree     = decision.Tree
	Closed   = decision.Closed
	Stranger = decision.Stranger
	AnyHost  = decision.AnyHost
)

// CheckAddress reports what is wrong with a HOST:PORT rule.
func CheckAddress(rule string) error { return decision.CheckAddress(rule) }
