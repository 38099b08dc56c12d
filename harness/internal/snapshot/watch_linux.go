package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// A writerWatch learns which files have been open for writing. The kernel reports that when the last descriptor and
// the last mapping are gone, so it covers writes through mmap. A nil watch knows nothing.
type writerWatch struct {
	fd int
	// dirs maps each watch descriptor to the path of an entry. It is nil if a directory is not watched.
	dirs map[int]string
}

// newWriterWatch returns nil if the user's limit on inotify instances has been reached.
func newWriterWatch() *writerWatch {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	return &writerWatch{fd: fd}
}

// start watches the directories of a tree, and drops the events so far.
func (w *writerWatch) start(top string, saved *savedTree) {
	if w == nil {
		return
	}
	w.written()
	w.dirs = map[int]string{}
	for _, e := range saved.Entries {
		if !e.Mode.IsDir() {
			continue
		}
		wd, err := unix.InotifyAddWatch(w.fd, top+e.Path, unix.IN_CLOSE_WRITE|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
		if err != nil {
			w.dirs = nil
			return
		}
		w.dirs[wd] = e.Path
	}
}

// written returns the paths of the files that were open for writing since start, and whether it knows them all.
func (w *writerWatch) written() (paths map[string]bool, complete bool) {
	if w == nil {
		return nil, false
	}
	paths, complete = map[string]bool{}, w.dirs != nil
	buffer := make([]byte, 32<<10)
	for {
		n, err := unix.Read(w.fd, buffer)
		if err != nil {
			return paths, complete && errors.Is(err, unix.EAGAIN)
		}
		for events := buffer[:n]; len(events) > 0; {
			var event unix.InotifyEvent
			size, err := binary.Decode(events, binary.NativeEndian, &event)
			if err != nil {
				return nil, false
			}
			name := bytes.TrimRight(events[size:size+int(event.Len)], "\x00")
			paths[w.dirs[int(event.Wd)]+"/"+string(name)] = true
			complete = complete && event.Mask&unix.IN_Q_OVERFLOW == 0
			events = events[size+int(event.Len):]
		}
	}
}

func (w *writerWatch) close() {
	if w != nil {
		unix.Close(w.fd)
	}
}
