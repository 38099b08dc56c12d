package console

import "github.com/scratchkit/scratchkit/harness/guard"

// maxWritten is how many files of a list are shown. The JSON report has them all.
const maxWritten = 5

// addWritten lists files and who used them. Their number replaces the %s in the heading.
func (r *Run) addWritten(m *message, heading, noun string, files []guard.Written) {
	m.add(yellow, "%s: "+heading, r.Title(), Count(len(files), noun))
	var rows [][]string
	for _, w := range files[:min(len(files), maxWritten)] {
		who := guard.Violation{Suite: w.Suite, Package: w.Package, Test: w.Test, File: w.File, Line: w.Line}
		row := []string{w.Path}
		if origin := r.origin(who); origin != r.Title() {
			row = append(row, origin)
		}
		rows = append(rows, row)
	}
	m.addTable("  ", rows)
	if len(files) > maxWritten {
		m.add(unstyled, "  and %d more", len(files)-maxWritten)
	}
}
