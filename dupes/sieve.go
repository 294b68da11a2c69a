package dupes

import (
	"cmp"
	"context"
	"slices"

	"github.com/treehaul/treehaul/internal/localfs"
)

// candidate is an inode that may have a twin.
type candidate struct {
	*file
	// at and key say how it differs from others: those that are equal agree in both.
	at  int64
	key uint64
}

// suspects are inodes of one size that are known to be equal before from.
type suspects struct {
	members []candidate
	from    int64
}

// After this many rounds of comparing, the rest is hashed, which keeps the work
// linear for any number of files that are almost equal.
const compareRounds = 3

// sieve gives a class to each wanted file that has a twin or a second name.
func (s *search) sieve(ctx context.Context, wanted func(*file) bool) error {
	files, linked := s.sameSized(wanted)
	if err := s.sample(ctx, files); err != nil {
		return err
	}
	sets := s.split(nil, files, false)
	for round := 0; round < compareRounds && len(sets) > 0 && s.opts.CacheDir == ""; round++ {
		var err error
		if sets, err = s.compare(ctx, sets); err != nil {
			return err
		}
	}
	if err := s.hash(ctx, sets); err != nil {
		return err
	}
	for _, f := range linked {
		if f.class == unique && f.link != nil {
			f.setClass(s.newClass())
		}
	}
	return nil
}

// sameSized returns the inodes whose size is not unique, in the order of their
// directories and with their size in at, and those that have several names.
func (s *search) sameSized(wanted func(*file) bool) (files []candidate, linked []*file) {
	inodes, counts := map[localfs.ID]*file{}, map[int64]int32{}
	total := 0
	for _, dir := range s.folders {
		for _, batch := range dir.files {
			total += len(batch)
		}
	}
	files = make([]candidate, 0, total)
	for f := range s.eachFile() {
		if f.class != unique || !wanted(f) {
			continue
		}
		if f.nlink > 1 {
			if first := inodes[f.id]; first != nil && f.isLinkTo(first) {
				first.addLinks(f)
				continue
			}
			inodes[f.id], linked = f, append(linked, f)
		}
		counts[f.size]++
		files = append(files, candidate{file: f, at: f.size})
	}
	kept, newest := files[:0], int64(0)
	for _, c := range files {
		// Missing opens even a lone inode, since an unreadable one counts as missing.
		if n := counts[c.at]; n > 1 || s.covering {
			if n != 2 || c.at > smallPair || s.opts.CacheDir != "" {
				c.key = needsSample
			}
			kept, newest = append(kept, c), max(newest, c.ctime)
		}
	}
	// From here on, any write gives a file another ctime than the listed one.
	localfs.WaitPast(newest)
	s.learnDevices(kept)
	return kept, linked
}

// split appends the runs of files that agree in at and key. With resume, at is
// where their comparison goes on.
func (s *search) split(sets []suspects, files []candidate, resume bool) []suspects {
	files = slices.DeleteFunc(files, func(c candidate) bool { return c.class < unique })
	slices.SortFunc(files, func(a, b candidate) int {
		switch {
		case a.at != b.at:
			return cmp.Compare(b.at, a.at) // big files first, so that the workers end together
		case a.key != b.key:
			return cmp.Compare(a.key, b.key)
		}
		return cmp.Or(cmp.Compare(a.id.Dev, b.id.Dev), cmp.Compare(a.id.Ino, b.id.Ino))
	})
	for len(files) > 0 {
		first, n := files[0], 1
		for n < len(files) && files[n].at == first.at && files[n].key == first.key {
			n++
		}
		set := suspects{members: s.joinSameInodes(files[:n])}
		if files = files[n:]; resume {
			set.from = first.at
		}
		if len(set.members) > 1 && (!s.covering || onBothSides(set.members)) {
			sets = append(sets, set)
		}
	}
	return sets
}

// joinSameInodes catches what a link count of one hides, such as a file that is bind-mounted.
func (s *search) joinSameInodes(sorted []candidate) []candidate {
	kept := sorted[:1]
	for _, c := range sorted[1:] {
		if last := kept[len(kept)-1]; c.isLinkTo(last.file) {
			last.addLinks(c.file)
		} else {
			kept = append(kept, c)
		}
	}
	return kept
}

// addTwins records files that were proved equal.
func (s *search) addTwins(files []*file) {
	if len(files) < 2 {
		return
	}
	c := s.newClass()
	for _, f := range files {
		f.setClass(c)
	}
	s.twins = append(s.twins, files)
}
