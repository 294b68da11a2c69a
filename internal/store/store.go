// Package store keeps files as deduplicated chunks in blobs, with a database
// that says where they are. docs/store-format.md specifies both, and the order
// of writes that makes garbage collection safe while any number of nodes serve.
package store

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/treehaul/treehaul/internal/blobs"
	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/chunk"
	"github.com/treehaul/treehaul/internal/database"
	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/show"
)

// The average chunk sizes that a store can have.
const (
	DefaultChunkSize = 256 << 10
	minChunkSize     = 64 << 10
	maxChunkSize     = 4 << 20
)

// Options say where a store is and what it may use.
type Options struct {
	// Dir holds whichever of the blobs and the database is not named, and temporary files.
	Dir string
	// Blobs is a directory or an s3:// URL, and Endpoint the S3 server.
	Blobs, Endpoint string
	// Database is a SQLite file or a postgres:// URL.
	Database string
	// Create starts a new store if there is none.
	Create bool
	// ChunkSize is fixed when the store is created; zero takes the store's.
	ChunkSize int
	// Workers and Memory are shared by all transfers; zero picks them.
	Workers int
	Memory  int64
	// Now replaces the clock.
	Now func() time.Time
}

// Store is safe for concurrent use, also beside other processes.
type Store struct {
	db        *database.DB
	blobs     blobs.Store
	now       func() time.Time
	id        string
	chunkSize int
	cutter    *chunk.Cutter
	memory    *memory
	codec     *codec
	reserve   reserve
	usage     usageCache
}

// Open opens a store, and refuses blobs and a database that do not belong together.
func Open(ctx context.Context, opts Options) (*Store, error) {
	if n := opts.ChunkSize; n != 0 && (n < minChunkSize || n > maxChunkSize || bits.OnesCount(uint(n)) != 1) {
		return nil, fault.Refusef("--chunk-size must be a power of two from 64KiB to 4MiB")
	}
	s, err := connect(ctx, opts)
	if err != nil {
		return nil, err
	}
	if err = s.identify(ctx, opts); err == nil {
		err = s.equip(opts)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// connect opens the two halves without asking whether they match.
func connect(ctx context.Context, opts Options) (*Store, error) {
	if opts.Dir == "" && (opts.Blobs == "" || opts.Database == "") {
		return nil, fault.Refusef("name the store with --data DIR, or with both --blobs and --db")
	}
	s := &Store{now: opts.Now}
	if s.now == nil {
		s.now = time.Now
	}
	var err error
	if s.blobs, err = blobs.Open(ctx, cmp.Or(opts.Blobs, filepath.Join(opts.Dir, "blobs")), opts.Endpoint); err != nil {
		return nil, err
	}
	location := cmp.Or(opts.Database, filepath.Join(opts.Dir, "store.db"))
	if !database.IsPostgres(location) {
		s.reserve.path = location + "-reserve"
	}
	open := func() error {
		if s.db, err = database.Open(ctx, location, database.Options{MustExist: !opts.Create, Durable: true}); err != nil {
			return err
		}
		if err = s.db.Migrate(ctx, "store_migrations", migrations(s.db.Postgres())); err != nil {
			_ = s.db.Close()
		}
		return err
	}
	// On a full disk SQLite cannot even be opened, and says so in several ways.
	if err = open(); err != nil && !errors.Is(err, fault.ErrRefused) && s.reserve.release() {
		err = open()
	}
	if err != nil {
		s.blobs.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) equip(opts Options) (err error) {
	total := cmp.Or(opts.Memory, max(budget.DefaultMemory, leastMemory(s.chunkSize)))
	if least := leastMemory(s.chunkSize); total < least {
		return fault.Refusef("chunks of %s need --memory of at least %s", show.Bytes(int64(s.chunkSize)), show.Bytes(least))
	}
	spoolDir := os.TempDir()
	if opts.Dir != "" {
		spoolDir = opts.Dir
		if err := os.MkdirAll(spoolDir, 0o700); err != nil {
			return err
		}
	}
	s.cutter = chunk.NewCutter(s.chunkSize)
	s.memory = newMemory(total, cmp.Or(opts.Workers, max(4, runtime.GOMAXPROCS(0))), s.maxChunk(), spoolDir)
	s.codec, err = newCodec(cap(s.memory.workers), s.maxChunk())
	return err
}

// ChunkSize is the store's average chunk size.
func (s *Store) ChunkSize() int { return s.chunkSize }

func (s *Store) maxChunk() int { return chunk.Max(s.chunkSize) }

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	var id string
	return s.reader(ctx).row("SELECT id FROM store").Scan(&id)
}

// Close releases the store once its calls have returned.
func (s *Store) Close() error {
	s.blobs.Close()
	return s.db.Close()
}
