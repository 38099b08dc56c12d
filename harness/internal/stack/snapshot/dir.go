package snapshot

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// A stamp differs once a file has been changed in any way, with the two exceptions that Dir.remember handles.
// The zero stamp means that nothing is known.
type stamp struct {
	id fileID
	// changed is the ctime, which no program can set.
	changed, modified, size int64
}

type fileID struct{ device, inode uint64 }

// Dir is a directory that is saved or restored. It is not safe for concurrent use.
type Dir struct {
	// Path is free of links.
	Path string
	// Private names a directory in Path that is neither saved nor restored. Dir makes a file in it.
	Private string
	// Probe is the path of that file, for a directory that has no Private. It is on the same file system.
	Probe string
	// HonoursAccessTimes promises that no program maps a file for writing that it has opened with O_NOATIME. On tmpfs,
	// a restore then need not compare the files that nothing has read.
	HonoursAccessTimes bool
	// NeverMapped promises that no program maps a file for writing. A restore then compares only the files written to.
	NeverMapped bool

	// stamps has an element for each entry of saved, the tree that the directory last equalled.
	saved  *savedTree
	stamps []stamp
	// mappedWritesSetTimes is what the file system does, once it has been tried.
	mappedWritesSetTimes *bool
	// watchesAccess is set if a regular file is unchanged only while its access time equals its modification time.
	watchesAccess bool
}

// remember records the stamps of a tree that the directory now equals. Two kinds of write leave a stamp as it was:
//
// One within the clock tick of the file's last change. So a stamp is dropped unless its tick is over.
//
// One through mmap, on a file system such as tmpfs. There every regular file is compared at each restore, unless
// its access time can show that it has not been mapped.
// Elsewhere a page's first write sets the times, and all earlier mappings have ended with their processes.
func (d *Dir) remember(saved *savedTree, stamps []stamp) {
	d.saved, d.stamps = nil, nil
	probe := cmp.Or(d.Probe, filepath.Join(d.Path, d.Private, "clock"))
	if root.CheckNoLink(filepath.Dir(probe)) != nil {
		return // the next restore compares everything
	}
	if d.mappedWritesSetTimes == nil {
		d.mappedWritesSetTimes = new(d.NeverMapped || tryMappedWrite(probe))
		d.watchesAccess = !*d.mappedWritesSetTimes && d.HonoursAccessTimes && mappingSetsAccessTime(probe)
	}
	now, err := fileSystemTime(probe)
	if err != nil {
		return // the next restore compares everything
	}
	for i, e := range saved.Entries {
		if stamps[i].changed >= now || e.Mode.IsRegular() && !*d.mappedWritesSetTimes && !d.watchesAccess {
			stamps[i].changed = 0
		}
	}
	d.saved, d.stamps = saved, stamps
}

// mayHaveBeenMapped reports whether a file must be compared although its stamp matches. A restore sets the access time
// to the modification time, so that the next access shows even on a relatime mount.
func (d *Dir) mayHaveBeenMapped(info fs.FileInfo) bool {
	return d.watchesAccess && info.Mode().IsRegular() && accessTime(info) != info.ModTime().UnixNano()
}

// takeStamps returns a stamp for each entry of saved, and forgets them, in case the restore fails halfway.
// A stamp without a change time still tells which inode was the entry's.
func (d *Dir) takeStamps(saved *savedTree) []stamp {
	stamps, last := d.stamps, d.saved
	d.saved, d.stamps = nil, nil
	if last != saved {
		return make([]stamp, len(saved.Entries))
	}
	return stamps
}

// fileSystemTime returns the change time that a write would give a file now.
func fileSystemTime(probe string) (int64, error) {
	f, err := openFile(probe, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	// Since Linux 6.13, a file whose times have been read gets an exact time at its next change.
	_, statErr := f.Stat()
	chmodErr := f.Chmod(0o600)
	info, err := f.Stat()
	if err = errors.Join(statErr, chmodErr, err); err != nil {
		return 0, err
	}
	return stampOf(info).changed, nil
}

// Empty removes all that is in the directory, and makes it the caller's alone, as a new one is.
func (d *Dir) Empty() error {
	d.saved, d.stamps = nil, nil
	names, err := tree.List(d.Path)
	if err != nil {
		return err
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == d.Private }) {
		if err := tree.Remove(filepath.Join(d.Path, name)); err != nil {
			return err
		}
	}
	_, xattrErr := writeXattrs(d.Path, nil)
	err = errors.Join(xattrErr, os.Chmod(d.Path, 0o700))
	if os.Geteuid() == 0 {
		err = errors.Join(err, os.Lchown(d.Path, 0, os.Getegid()))
	}
	return err
}
