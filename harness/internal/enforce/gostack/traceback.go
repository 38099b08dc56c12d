// Package gostack reads the goroutine stacks of another process from its memory.
//
// go test strips a binary's symbols, but keeps the tables that the runtime needs for its own tracebacks, and this
// package uses those. A process that is not Go, or whose runtime has an unknown layout, gives no frames.
//
// Nothing here is safe for concurrent use. Of this repository it may import only proc and lazy.
package gostack

import (
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Frame is one call on a stack.
type Frame struct {
	// Func is the function with its package path. For an inlined call it is the inlined function.
	Func string
	File string
	Line int
	// sp is the stack pointer during the call, or 0 if the frame is not from a stack.
	sp uint64
}

// A Goroutine is one entry in the text that runtime.Stack writes.
type Goroutine struct {
	ID, Parent int
	// Frames has the innermost call first. CreatedBy is the go statement, if there is one.
	Frames, CreatedBy []Frame
}

// ParseTraceback reads the text of runtime.Stack, in which the calling goroutine comes first.
func ParseTraceback(text string) (all []Goroutine) {
	var g *Goroutine
	var last *Frame
	for line := range strings.SplitSeq(text, "\n") {
		header, isHeader := strings.CutPrefix(line, "goroutine ")
		creator, isCreator := strings.CutPrefix(line, "created by ")
		switch {
		case isHeader:
			id, _, _ := strings.Cut(header, " ")
			all = append(all, Goroutine{})
			g, last = &all[len(all)-1], nil
			g.ID, _ = strconv.Atoi(id)
		case g == nil:
		case strings.HasPrefix(line, "[originating from"):
			g, last = nil, nil // GODEBUG=tracebackancestors adds old stacks
		case isCreator:
			name, parent, _ := strings.Cut(creator, " in goroutine ")
			g.Parent, _ = strconv.Atoi(parent)
			g.CreatedBy = []Frame{{Func: name}}
			last = &g.CreatedBy[0]
		case strings.HasPrefix(line, "\t") && last != nil:
			last.File, last.Line = parsePosition(line[1:])
			last = nil
		case strings.HasSuffix(line, ")") && strings.Contains(line, "("):
			g.Frames = append(g.Frames, Frame{Func: line[:strings.LastIndexByte(line, '(')]})
			last = &g.Frames[len(g.Frames)-1]
		}
	}
	for i, g := range all {
		// The text leaves out the runtime's own frames. Until main runs, the first goroutine runs initializers.
		if n := len(g.Frames); g.ID == 1 && n > 0 && initializer().MatchString(g.Frames[n-1].Func) {
			all[i].Frames = append(g.Frames, Frame{Func: "runtime.doInit"})
		}
	}
	return all
}

var initializer = lazy.Regexp(`\.init(\.\d+)?$`)

// parsePosition reads FILE:LINE, which may be followed by an offset and by registers.
func parsePosition(text string) (file string, line int) {
	colon := strings.LastIndexByte(text, ':')
	if colon < 0 {
		return "", 0
	}
	number, _, _ := strings.Cut(text[colon+1:], " ")
	line, _ = strconv.Atoi(number)
	return text[:colon], line
}

// Lineage returns the first goroutine, the one that started it, and so on as far as they still run.
func Lineage(all []Goroutine) (lineage []Goroutine) {
	for at := 0; at >= 0 && at < len(all) && len(lineage) < 32; {
		child := all[at]
		lineage = append(lineage, child)
		at = slices.IndexFunc(all, func(g Goroutine) bool { return g.ID == child.Parent })
	}
	return lineage
}
