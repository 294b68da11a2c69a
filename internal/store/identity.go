package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"

	"github.com/treehaul/treehaul/internal/blobs"
	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/show"
)

const (
	markerName    = "treehaul-store"
	markerLayout  = "treehaul store %04d %26s\n"
	markerSize    = 47
	formatVersion = 1
)

// readMarker returns the store ID that the blobs carry, or "" if they have none.
func (s *Store) readMarker(ctx context.Context) (id string, err error) {
	text := make([]byte, markerSize)
	if err := s.blobs.ReadAt(ctx, markerName, text, 0); errors.Is(err, blobs.ErrLost) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	var version int
	if _, err := fmt.Sscanf(string(text), markerLayout, &version, &id); version > formatVersion {
		return "", fault.Refusef("%s has format %d, but this treehaul knows only %d; upgrade treehaul", s.blobs, version, formatVersion)
	} else if err != nil {
		return "", fault.Refusef("%s in %s is damaged", markerName, s.blobs)
	}
	return id, nil
}

// identify pairs the database with the blobs. The database gets its ID first,
// so that a crash or a second node at any point of a store's creation is harmless.
func (s *Store) identify(ctx context.Context, opts Options) error {
	marked, err := s.readMarker(ctx)
	if err != nil {
		return err
	}
	var paired bool
	load := func() error {
		return s.reader(ctx).row("SELECT id, chunk_size, paired FROM store").Scan(&s.id, &s.chunkSize, &paired)
	}
	if err = load(); errors.Is(err, sql.ErrNoRows) {
		if err = s.create(ctx, opts, marked); err == nil {
			err = load()
		}
	}
	if err == nil && marked == "" {
		marked, err = s.readMarker(ctx) // another node may just have written it
	}
	if err == nil && marked == "" && !paired {
		text := fmt.Appendf(nil, markerLayout, formatVersion, s.id)
		marked, err = s.id, s.blobs.Put(ctx, markerName, bytes.NewReader(text), markerSize)
	}
	switch {
	case err != nil:
		return err
	case marked == "":
		return fault.Refusef("%s belongs to store %s, but %s holds no store (is it mounted, and spelled right?)", s.db.Name, s.id, s.blobs)
	case marked != s.id:
		return fault.Refusef("%s belongs to store %s, but %s to store %s", s.db.Name, s.id, s.blobs, marked)
	case opts.ChunkSize != 0 && opts.ChunkSize != s.chunkSize:
		return fault.Refusef("this store was created with --chunk-size %s, which cannot change", show.Bytes(int64(s.chunkSize)))
	case !paired:
		return s.write(ctx, func(t *tx) error { return t.exec("UPDATE store SET paired = 1") })
	}
	return nil
}

func (s *Store) create(ctx context.Context, opts Options, marked string) error {
	if marked != "" {
		return fault.Refusef("%s holds store %s, but %s is empty; name the right database, or run 'treehaul store restore'", s.blobs, marked, s.db.Name)
	}
	if !opts.Create {
		return fault.Refusef("%s holds no store; 'treehaul serve' creates one", s.db.Name)
	}
	return s.insertIdentity(ctx, rand.Text(), cmp.Or(opts.ChunkSize, DefaultChunkSize))
}

func (s *Store) insertIdentity(ctx context.Context, id string, chunkSize int) error {
	_, err := s.db.Write.ExecContext(ctx, "INSERT INTO store (id, chunk_size) VALUES ($1, $2) ON CONFLICT DO NOTHING", id, chunkSize)
	return err
}
