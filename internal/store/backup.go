package store

import (
	"bufio"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/treehaul/treehaul/internal/blobs"
	"github.com/treehaul/treehaul/internal/fault"
)

const backupFolder = "backups"

var backupName = regexp.MustCompile(`^\d{8}T\d{6}\.\d{3}Z-[A-Z2-7]{4}$`)

// Backup is a copy of the database, kept with the blobs. Names sort by age.
type Backup struct {
	Name string `json:"name"`
	Size int64  `json:"bytes"`
}

// backupHeader is a backup's first line. Each further one is a row: its table's name, then its values.
type backupHeader struct {
	Format     int      `json:"format"`
	Store      string   `json:"store"`
	ChunkSize  int      `json:"chunk_size"`
	NextNumber int64    `json:"next_number"`
	Packs      []string `json:"packs"`
}

// table is what a backup holds of one. kinds has a letter for each column: integer, text or bytes.
type table struct{ name, columns, kinds string }

var backedUp = []table{
	{"packs", "id, name, size, delete_after", "itii"},
	{"chunks", "digest, pack, start, stored, size, damaged", "biiiii"},
	{"parts", "stream, start, digest", "iib"},
	{"entries", entryColumns, "bbiiibii"},
	{"history", entryColumns + ", event, cause, retired", "bbiiibiiiii"},
	{"uploads", "id, stream, kind, expires", "titi"},
	{"tokens", "name, hash, writable, created", "tbii"},
	{"shares", "id, hash, dir, name, expires", "ibbbi"},
}

// newRow returns a pointer for each column.
func (t table) newRow() []any {
	row := make([]any, len(t.kinds))
	for i, kind := range t.kinds {
		switch kind {
		case 'i':
			row[i] = new(int64)
		case 't':
			row[i] = new(string)
		default:
			row[i] = new([]byte)
		}
	}
	return row
}

// Backup saves a snapshot of the database beside the blobs, while nodes serve.
func (s *Store) Backup(ctx context.Context) (b Backup, err error) {
	// While this row lives, gc deletes nothing.
	var lease *Upload
	if err := s.write(ctx, func(t *tx) error { lease, err = t.begin(kindBackup); return err }); err != nil {
		return b, err
	}
	defer func() { _ = lease.Abort(ctx) }() // or else it expires
	spool := spool{dir: s.memory.spoolDir}
	defer spool.close()
	file, err := spool.open()
	if err != nil {
		return b, err
	}
	b.Name = s.now().UTC().Format("20060102T150405.000Z-") + rand.Text()[:4]
	if err := s.dump(ctx, file); err != nil {
		return b, err
	}
	if b.Size, err = file.Seek(0, io.SeekCurrent); err != nil {
		return b, err
	}
	if err := s.blobs.Put(ctx, backupFolder+"/"+b.Name, file, b.Size); err != nil {
		return b, err
	}
	if err := s.write(ctx, lease.renew); err != nil {
		_ = s.blobs.Delete(context.WithoutCancel(ctx), backupFolder+"/"+b.Name) // gc may have taken its packs
		return b, err
	}
	return b, nil
}

func (s *Store) dump(ctx context.Context, w io.Writer) error {
	opts := &sql.TxOptions{ReadOnly: true}
	if s.db.Postgres() {
		opts.Isolation = sql.LevelRepeatableRead
	}
	snapshot, err := s.db.Read.BeginTx(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { _ = snapshot.Rollback() }()
	q := querier{ctx, snapshot}
	header := backupHeader{Format: formatVersion, Store: s.id, ChunkSize: s.chunkSize}
	if err := q.row("SELECT next_number FROM store").Scan(&header.NextNumber); err != nil {
		return err
	}
	if header.Packs, err = collect(q, single[string], "SELECT name FROM packs WHERE delete_after = 0"); err != nil {
		return err
	}
	compressed, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return err
	}
	lines := json.NewEncoder(compressed)
	if err := lines.Encode(header); err != nil {
		return err
	}
	for _, t := range backedUp {
		line := append([]any{t.name}, t.newRow()...)
		err := q.each(func(rows *sql.Rows) error {
			if err := rows.Scan(line[1:]...); err != nil {
				return err
			}
			return lines.Encode(line)
		}, "SELECT "+t.columns+" FROM "+t.name)
		if err != nil {
			return err
		}
	}
	if err := lines.Encode([]string{"end"}); err != nil {
		return err
	}
	return compressed.Close()
}

// Backups lists the backups, oldest first.
func (s *Store) Backups(ctx context.Context) (all []Backup, err error) {
	err = s.blobs.List(ctx, backupFolder, func(name string, size int64) error {
		if name = strings.TrimPrefix(name, backupFolder+"/"); backupName.MatchString(name) {
			all = append(all, Backup{name, size})
		}
		return nil
	})
	slices.SortFunc(all, func(a, b Backup) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// PruneBackups deletes all but the newest keep backups.
func (s *Store) PruneBackups(ctx context.Context, keep int) error {
	if err := s.reader(ctx).refusePaused(); err != nil {
		return err // one of them may be needed yet
	}
	all, err := s.Backups(ctx)
	for i := 0; i < len(all)-keep && err == nil; i++ {
		err = s.blobs.Delete(ctx, backupFolder+"/"+all[i].Name)
	}
	return err
}

// readBackup calls use with a backup's header and a decoder of its rows.
func (s *Store) readBackup(ctx context.Context, b Backup, use func(backupHeader, *json.Decoder) error) error {
	plain, err := zstd.NewReader(bufio.NewReaderSize(blobs.Reader(ctx, s.blobs, backupFolder+"/"+b.Name, b.Size), 1<<20), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer plain.Close()
	lines := json.NewDecoder(plain)
	var header backupHeader
	switch err := lines.Decode(&header); {
	case err != nil:
		return fmt.Errorf("cannot read %s/%s in %s: %w", backupFolder, b.Name, s.blobs, err)
	case header.Format > formatVersion:
		return fault.Refusef("backup %s has format %d, but this treehaul knows only %d; upgrade treehaul", b.Name, header.Format, formatVersion)
	case header.Store != s.id:
		return fault.Refusef("backup %s belongs to store %s, not %s", b.Name, header.Store, s.id)
	}
	return use(header, lines)
}

func (s *Store) packsOfBackups(ctx context.Context) (map[string]bool, error) {
	needed := map[string]bool{}
	all, err := s.Backups(ctx)
	for i := 0; i < len(all) && err == nil; i++ {
		err = s.readBackup(ctx, all[i], func(header backupHeader, _ *json.Decoder) error {
			for _, name := range header.Packs {
				needed[name] = true
			}
			return nil
		})
	}
	return needed, err
}

// Chore is scheduled work, named by the column that holds its last start.
type Chore string

// The chores.
const (
	ChoreGC     Chore = "last_gc"
	ChoreBackup Chore = "last_backup"
)

// Claim reports whether a chore is due and this node is the one to do it.
func (s *Store) Claim(ctx context.Context, chore Chore, every time.Duration) (claimed bool, err error) {
	due := func(q querier) (bool, error) {
		var last int64
		err := q.row("SELECT " + string(chore) + " FROM store").Scan(&last)
		return err == nil && s.now().Sub(time.Unix(0, last)).Abs() >= every, err
	}
	if claimed, err = due(s.reader(ctx)); !claimed {
		return false, err
	}
	err = s.write(ctx, func(t *tx) error {
		if claimed, err = due(t.querier); !claimed {
			return err
		}
		return t.exec("UPDATE store SET "+string(chore)+" = $1", t.now)
	})
	return claimed && err == nil, err
}
