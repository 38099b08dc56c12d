package gostack

// Indexes of words in the runtime's g and m structs. Assembly code relies on them, so they do not change.
const (
	gLow    = 0
	gHigh   = 1
	gThread = 6
	gSP     = 7
	gPC     = 8
	gSelf   = 9
	gWords  = 56
	mWords  = 12

	statusRunning = 2
	statusDead    = 6
	maxGoroutines = 50_000
)

// goroutine holds the fields that we need of the runtime's g. low and high are the bounds of its stack.
type goroutine struct {
	address, low, high, thread, sp, pc uint64
	id, parent, createdAt, status      uint64
}

func (b *Binary) goroutines() []goroutine {
	if b.layout == nil {
		found := b.findLayout()
		if !b.readable() {
			return nil
		}
		b.layout = found
	}
	header := readWords(b.mem, b.layout.all, 2)
	if header == nil {
		return nil
	}
	var all []goroutine
	for _, address := range readWords(b.mem, header[0], int(min(header[1], maxGoroutines))) {
		all = append(all, b.goroutine(address))
	}
	return all
}

func (b *Binary) goroutine(address uint64) goroutine {
	w := readWords(b.mem, address, gWords)
	if w == nil {
		return goroutine{status: statusDead}
	}
	const scanning = 0x1000
	return goroutine{
		address: address, low: w[gLow], high: w[gHigh], thread: w[gThread], sp: w[gSP], pc: w[gPC],
		id: w[b.layout.id], status: w[b.layout.id-1] & 0xffffffff &^ scanning,
		parent: w[b.layout.start-3], createdAt: w[b.layout.start-2],
	}
}
