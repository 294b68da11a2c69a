package dupes

import (
	"context"
	"encoding/binary"
	"hash/crc32"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/digest"
	"github.com/treehaul/treehaul/internal/localfs"
)

const (
	sampleSize = 4096
	// A file up to this size has no tail worth a second read, and two of them
	// are cheaper to compare at once than to open twice.
	smallPair = 32 << 10
	// needsSample is a candidate's key until it is sampled.
	needsSample = 1
	// sampleFact names a sample in the cache, and must change with the way it is taken.
	sampleFact = "dupes sample 1"
)

// checksum tells content apart. It never shows that content is equal.
func checksum(data []byte) uint64 {
	return uint64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

// sample sets the files' keys from their heads and tails.
func (s *search) sample(ctx context.Context, files []candidate) error {
	s.meter.Begin("sampling", int64(len(files)), 0)
	share := min(max(len(files)/(4*s.workers), 1), 128)
	return budget.Each(ctx, s.workers, (len(files)+share-1)/share, func(ctx context.Context, _, i int) error {
		buf, err := s.budget.Buffer(ctx, sampleSize)
		if err != nil {
			return err
		}
		defer buf.Release()
		for rest := files[i*share : min((i+1)*share, len(files))]; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].dir == rest[0].dir {
				n++
			}
			if err := s.sampleNeighbours(ctx, rest[:n], buf.Bytes); err != nil {
				return err
			}
			s.meter.Files.Add(int64(n))
			rest = rest[n:]
		}
		return nil
	})
}

func (s *search) sampleNeighbours(ctx context.Context, files []candidate, buf []byte) error {
	open := (*file).open
	if len(files) > 3 {
		if dir, err := files[0].dir.open(); err == nil {
			defer dir.Close()
			open = func(f *file) (localfs.File, error) { return dir.Open(f.name) }
		}
	}
	for i := range files {
		c := &files[i]
		if c.key != needsSample {
			continue
		}
		var err error
		if c.key, err = s.sampleFile(c.file, open, buf); err != nil {
			if err := s.drop(ctx, c.file, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *search) sampleFile(f *file, open func(*file) (localfs.File, error), buf []byte) (uint64, error) {
	if sum, ok := s.recall(f, sampleFact); ok {
		return binary.LittleEndian.Uint64(sum[:]), nil
	}
	keep := s.mayRemember(f)
	opened, err := open(f)
	if err != nil {
		return 0, err
	}
	defer opened.Discard()
	buf = buf[:min(f.size, sampleSize)]
	if _, err := opened.ReadAt(buf, 0); err != nil {
		return 0, err
	}
	key := checksum(buf)
	if f.size > smallPair {
		if _, err := opened.ReadAt(buf, f.size-sampleSize); err != nil {
			return 0, err
		}
		key |= checksum(buf) << 32
	}
	if keep && s.checkRead(f, opened) == nil {
		var sum digest.Sum
		binary.LittleEndian.PutUint64(sum[:], key)
		remember(f, sampleFact, sum)
	}
	return key, nil
}
