package gostack

// layout says where the runtime keeps its goroutines. That differs between Go versions, so it is found by a search.
type layout struct {
	all       uint64 // address of the slice runtime.allgs
	id, start int    // indexes of the words goid and startpc in a g
}

// findLayout searches the BSS segment for runtime.allgs: a slice whose first element is the main goroutine.
// It returns an empty layout if there is none.
func (b *Binary) findLayout() *layout {
	const step = 64 << 10
	for at, end := b.module[modBSS], b.module[modBSSEnd]; at < end; at += step {
		w := readWords(b.mem, at, int(min(end-at, step+16)/8))
		for i := 0; i+2 < len(w); i++ {
			if w[i] == 0 || w[i+1] < 2 || w[i+1] > w[i+2] || w[i+2] > 1<<24 {
				continue
			}
			// With cgo, the goroutine of an extra thread may come first.
			for _, address := range readWords(b.mem, w[i], 2) {
				if l := b.layoutFromMain(address); l != nil {
					l.all = at + uint64(i)*8
					return l
				}
			}
		}
	}
	return &layout{}
}

// layoutFromMain finds two fields by the values that they have in the main goroutine: its id is 1, and it starts at
// runtime.main. It returns nil if address is not the main goroutine.
func (b *Binary) layoutFromMain(address uint64) *layout {
	g := readWords(b.mem, address, gWords)
	if g == nil || g[gSelf] != address {
		return nil
	}
	var l layout
	for i := gSelf + 4; i < gWords; i++ {
		// stktopsp lies three words before goid.
		if top := g[i-3]; l.id == 0 && g[i] == 1 && top <= g[gHigh] && g[gHigh]-top < 256 {
			l.id = i
		}
		if f, ok := b.function(g[i]); ok && l.id != 0 && f.entry == g[i] && b.framesAt(g[i])[0].Func == "runtime.main" {
			l.start = i
			return &l
		}
	}
	return nil
}
