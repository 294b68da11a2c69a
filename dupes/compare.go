package dupes

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/localfs"
)

const (
	// Two pieces stay in a core's cache.
	pieceSize = 128 << 10
	// Longer files are shared among the workers in stretches of this length.
	stretchSize = 512 * pieceSize
	// maxRivals is how many files are read beside one reading of the model.
	maxRivals = 15
	// noDifference is a candidate's at for as long as it equals the model.
	noDifference = math.MaxInt64
)

// comparison is a stretch of some files, to be read beside the same stretch of a model.
type comparison struct {
	model  *file
	rivals []candidate
	from   int64
}

// compare reads each set's members beside its first. Those that equal it get a
// class. Those that first differ from it at the same place, in the same way,
// may equal each other, and are returned.
func (s *search) compare(ctx context.Context, sets []suspects) ([]suspects, error) {
	width := min(1+s.budget.SpareDescriptors(budget.Disk)/2/s.workers, maxRivals)
	jobs := make([]comparison, 0, len(sets))
	var files, size int64
	for _, set := range sets {
		model, rivals := set.members[0].file, set.members[1:]
		for i := range rivals {
			rivals[i].at = noDifference
		}
		for some := range slices.Chunk(rivals, width) {
			for from := set.from; from == set.from || from < model.size; from += stretchSize {
				jobs = append(jobs, comparison{model, some, from})
			}
		}
		files, size = files+int64(len(rivals)), size+int64(len(rivals))*(model.size-set.from)
	}
	s.meter.Begin("comparing", files, size)
	err := budget.Each(ctx, s.workers, len(jobs), func(ctx context.Context, _, i int) error {
		return s.compareStretch(ctx, &jobs[i])
	})
	if err != nil {
		return nil, err
	}
	var next []suspects
	for _, set := range sets {
		next = s.sortOut(next, set)
	}
	return next, nil
}

func (s *search) sortOut(next []suspects, set suspects) []suspects {
	model, rivals := set.members[0].file, set.members[1:]
	if model.class < unique {
		// What was learnt beside a model that failed is worth nothing.
		for i := range rivals {
			rivals[i].at, rivals[i].key = set.from, 0
		}
		return s.split(next, rivals, true)
	}
	equal, different := append(make([]*file, 0, len(set.members)), model), rivals[:0]
	for _, c := range rivals {
		if c.at != noDifference {
			different = append(different, c)
		} else if c.class == unique {
			equal = append(equal, c.file)
		}
	}
	s.addTwins(equal)
	return s.split(next, different, true)
}

// rival is a candidate that is open, and equal to the model so far.
type rival struct {
	*candidate
	opened localfs.File
}

func (s *search) compareStretch(ctx context.Context, job *comparison) error {
	size := job.model.size
	end := min(job.from+stretchSize, size)
	half := min(end-job.from, pieceSize)
	buf, err := s.budget.Buffer(ctx, int(2*half))
	if err != nil {
		return err
	}
	defer buf.Release()
	if end == size {
		defer s.meter.Files.Add(int64(len(job.rivals)))
	}
	model, err := job.model.open()
	if err != nil {
		return s.drop(ctx, job.model, err)
	}
	defer model.Discard()

	var stopped error
	release := func(r rival, err error) {
		if err == nil {
			err = s.checkRead(r.file, r.opened)
		}
		if r.opened.Discard(); err != nil && stopped == nil {
			stopped = s.drop(ctx, r.file, err)
		}
	}
	rivals := make([]rival, 0, maxRivals)
	for i := range job.rivals {
		c := &job.rivals[i]
		if opened, err := c.open(); err == nil {
			rivals = append(rivals, rival{c, opened})
		} else if stopped == nil {
			stopped = s.drop(ctx, c.file, err)
		}
	}
	at := job.from
	for ; at < end && len(rivals) > 0 && err == nil; at += pieceSize {
		n := min(end-at, pieceSize)
		want, got := buf.Bytes[:n], buf.Bytes[half:half+n]
		if err = ctx.Err(); err == nil {
			_, err = model.ReadAt(want, at)
		}
		rivals = slices.DeleteFunc(rivals, func(r rival) bool {
			if err != nil || size > stretchSize && s.differsBefore(r.candidate, at) {
				release(r, nil)
				return true
			}
			_, readErr := r.opened.ReadAt(got, at)
			if readErr == nil && bytes.Equal(want, got) {
				return false
			}
			s.noteDifference(r.candidate, at, checksum(got))
			release(r, readErr)
			return true
		})
		s.meter.AddBytes(n * int64(len(job.rivals)))
	}
	s.meter.AddBytes(max(end-at, 0) * int64(len(job.rivals)))
	for _, r := range rivals {
		release(r, nil)
	}
	if err == nil {
		err = s.checkRead(job.model, model)
	}
	if err != nil && stopped == nil {
		return s.drop(ctx, job.model, err)
	}
	return stopped
}

func (s *search) differsBefore(c *candidate, at int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return c.at < at
}

func (s *search) noteDifference(c *candidate, at int64, key uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at < c.at {
		c.at, c.key = at, key
	}
}
