package verbs

// closeInheritedFiles has nothing to do, because Go hands a process only the handles that it is given.
func closeInheritedFiles() {}
