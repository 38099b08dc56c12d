package guard

// Abilities says what a guard level can do. Ask for the ability that you need
// instead of comparing levels, so that the answer also holds for a later level.
type Abilities struct {
	// Block is set if an access outside the policy fails.
	Block bool
	// Report is set if each blocked access is named, and fails the run.
	Report bool
	// SeeAllCalls is set if that also holds for raw system calls, native code and every program that is started.
	SeeAllCalls bool
	// JudgePrograms is set if every start of a program is checked against the
	// rules, however the program was found.
	JudgePrograms bool
	// RecordFiles is set if the run learns which files its processes used.
	RecordFiles bool
	// ReportListens is set if the run learns at once that an app has begun to listen.
	ReportListens bool
}

var abilities = map[Level]Abilities{
	Kernel: {
		Block: true, Report: true, SeeAllCalls: true, JudgePrograms: true, RecordFiles: true, ReportListens: true,
	},
	Hook:     {Block: true, Report: true, RecordFiles: true},
	Landlock: {Block: true},
	Env:      {},
}

// Can returns what the level in force can do.
func (s Status) Can() Abilities { return abilities[s.Level] }
