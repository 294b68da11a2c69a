package dupes

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/digest"
	"github.com/treehaul/treehaul/internal/fault"
)

// algorithm is a kind of digest.
type algorithm struct {
	fact string // its name in the cache
	size int
	new  func() hash.Hash
}

var blake3 = &algorithm{blake3Fact, len(digest.Sum{}), func() hash.Hash { return digest.NewHasher() }}

// hash returns the digest to show, or nil for none.
func (o *Options) hash() (*algorithm, error) {
	switch name := strings.ToLower(o.Hash); {
	case name == "" && !o.All:
		return nil, nil
	case name == "" || name == "blake3":
		return blake3, nil
	case name == "sha256":
		return &algorithm{name, sha256.Size, sha256.New}, nil
	case name == "md5":
		return &algorithm{name, md5.Size, md5.New}, nil
	}
	return nil, fault.Refusef("unknown hash %q: want blake3, sha256 or md5", o.Hash)
}

// hash settles the sets by their BLAKE3 digests.
func (s *search) hash(ctx context.Context, sets []suspects) error {
	var files []*file
	for _, set := range sets {
		for _, c := range set.members {
			files = append(files, c.file)
		}
	}
	sums, err := s.hashFiles(ctx, files, blake3)
	if err != nil {
		return err
	}
	for _, set := range sets {
		equal := map[digest.Sum][]*file{}
		for i, c := range set.members {
			if c.class == unique {
				equal[sums[i]] = append(equal[sums[i]], c.file)
			}
		}
		for _, twins := range equal {
			s.addTwins(twins)
		}
		sums = sums[len(set.members):]
	}
	return nil
}

// hashFiles drops the files that it cannot read.
func (s *search) hashFiles(ctx context.Context, files []*file, kind *algorithm) ([]digest.Sum, error) {
	var size int64
	for _, f := range files {
		size += f.size
	}
	s.meter.Begin("hashing", int64(len(files)), size)
	sums := make([]digest.Sum, len(files))
	return sums, budget.Each(ctx, s.workers, len(files), func(ctx context.Context, _, i int) (err error) {
		defer s.meter.Files.Add(1)
		if sums[i], err = s.hashFile(ctx, files[i], kind); err != nil {
			return s.drop(ctx, files[i], err)
		}
		return nil
	})
}

func (s *search) hashFile(ctx context.Context, f *file, kind *algorithm) (sum digest.Sum, err error) {
	if sum, ok := s.recall(f, kind.fact); ok {
		s.meter.AddBytes(f.size)
		return sum, nil
	}
	keep := s.mayRemember(f)
	opened, err := f.open()
	if err != nil {
		return sum, err
	}
	defer opened.Discard()
	var length int64
	content, count := io.NewSectionReader(opened, 0, f.size), digest.Each(func(piece []byte) error {
		length += int64(len(piece))
		s.meter.AddBytes(int64(len(piece)))
		return nil
	})
	if kind == blake3 {
		sum, err = digest.Read(ctx, s.budget, content, count)
	} else {
		hasher := kind.new()
		err = digest.Scan(ctx, s.budget, content, io.MultiWriter(hasher, count))
		hasher.Sum(sum[:0])
	}
	if err == nil && length != f.size {
		err = io.EOF
	}
	if err == nil {
		err = s.checkRead(f, opened)
	}
	if err == nil && keep {
		remember(f, kind.fact, sum)
	}
	return sum, err
}

// digests are the digests to show, by class.
type digests map[class][]byte

func (d digests) text(c class) string { return hex.EncodeToString(d[c]) }

// digestFiles reads one file of each class. With All, every file gets a class.
func (s *search) digestFiles(ctx context.Context, kind *algorithm) (digests, error) {
	sums := digests{}
	for {
		var files []*file
		var models []candidate
		for f := range s.eachFile() {
			if f.class == unique && s.opts.All {
				f.class = s.newClass()
			}
			if _, chosen := sums[f.class]; f.class > unique && !chosen {
				sums[f.class], files, models = nil, append(files, f), append(models, candidate{file: f})
			}
		}
		if len(files) == 0 {
			return sums, nil
		}
		classes := make([]class, len(files))
		for i, f := range files {
			classes[i] = f.class
		}
		s.learnDevices(models)
		found, err := s.hashFiles(ctx, files, kind)
		if err != nil {
			return nil, err
		}
		for i, f := range files {
			if f.class == classes[i] {
				sums[f.class] = found[i][:kind.size]
			} else {
				delete(sums, classes[i]) // another file of the class gets its turn
			}
		}
	}
}

// digestFolders hashes, for each directory, the sorted digests of what counts
// in it, each after a byte for its kind.
func (s *search) digestFolders(sums digests, kind *algorithm) {
	if kind == nil {
		return
	}
	for _, dir := range slices.Backward(s.folders) {
		if dir.class == unique || sums[dir.class] != nil {
			continue
		}
		var records [][]byte
		for f := range dir.eachFile() {
			if f.size > 0 && f.class > unique {
				records = append(records, append([]byte{'f'}, sums[f.class]...))
			}
		}
		for _, child := range dir.children {
			if child.class > unique {
				records = append(records, append([]byte{'d'}, sums[child.class]...))
			}
		}
		slices.SortFunc(records, bytes.Compare)
		hasher := kind.new()
		hasher.Write(append([]byte("treehaul dir 1\n"), bytes.Join(records, nil)...))
		sums[dir.class] = hasher.Sum(nil)
	}
}
