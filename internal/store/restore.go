package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/treehaul/treehaul/internal/fault"
)

// RestoreDatabase fills the database from the backup called name, or the newest
// for "". The database may be new, and of either kind. One that holds the store
// already needs force, is backed up first, and keeps its tokens and share links.
// gc is then paused until a check passes.
func RestoreDatabase(ctx context.Context, opts Options, name string, force bool) (Backup, error) {
	opts.Create = true
	s, err := connect(ctx, opts)
	if err != nil {
		return Backup{}, err
	}
	defer s.Close()
	if s.id, err = s.readMarker(ctx); err != nil {
		return Backup{}, err
	}
	all, err := s.Backups(ctx)
	if err != nil {
		return Backup{}, err
	}
	all = slices.DeleteFunc(all, func(b Backup) bool { return name != "" && b.Name != name })
	if s.id == "" || len(all) == 0 {
		return Backup{}, fault.Refusef("%s holds no such backup", s.blobs)
	}
	backup := all[len(all)-1]
	var inUse bool
	if err := s.reader(ctx).row("SELECT COUNT(*) FROM store").Scan(&inUse); err != nil {
		return backup, err
	}
	if inUse {
		if err := s.keepCurrent(ctx, opts, force); err != nil {
			return backup, err
		}
	}
	_, next, err := s.listPacks(ctx)
	if err != nil {
		return backup, err
	}
	return backup, s.readBackup(ctx, backup, func(header backupHeader, lines *json.Decoder) error {
		header.NextNumber = max(header.NextNumber, next)
		return s.load(ctx, header, lines, inUse)
	})
}

func (s *Store) keepCurrent(ctx context.Context, opts Options, force bool) error {
	if err := s.identify(ctx, opts); err != nil {
		return err
	}
	if !force {
		return fault.Refusef("%s is in use, and what was stored since the backup would be lost from it; add --force if that is meant", s.db.Name)
	}
	if err := s.equip(opts); err != nil {
		return err
	}
	if _, err := s.Backup(ctx); err != nil {
		return fmt.Errorf("cannot back up the present database first (if it is corrupt, move it away): %w", err)
	}
	return nil
}

// load replaces the rows in one transaction, so a restore that fails leaves the database as it was.
func (s *Store) load(ctx context.Context, header backupHeader, lines *json.Decoder, keepAccess bool) error {
	sqlTx, err := s.db.Write.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = sqlTx.Rollback() }()
	q := querier{s.forDriver(ctx), s.executorOf(sqlTx)}
	// This takes the store's lock too.
	err = q.exec(`INSERT INTO store (id, chunk_size, paired, next_number, gc_paused) VALUES ($1, $2, 1, $3, 1)
		ON CONFLICT (only_row) DO UPDATE SET gc_paused = 1,
			next_number = CASE WHEN store.next_number > $3 THEN store.next_number ELSE $3 END`, s.id, header.ChunkSize, header.NextNumber)
	if err != nil {
		return err
	}
	var line []json.RawMessage
	next := func() error {
		if err := lines.Decode(&line); err != nil || len(line) == 0 {
			return fmt.Errorf("the backup is damaged: %w", errors.Join(err, io.ErrUnexpectedEOF))
		}
		return nil
	}
	if err := next(); err != nil {
		return err
	}
	for _, t := range backedUp {
		// Otherwise a revoked token would work again.
		skip := keepAccess && (t.name == "tokens" || t.name == "shares")
		if !skip {
			err = q.exec("DELETE FROM " + t.name)
		}
		for err == nil && string(line[0]) == `"`+t.name+`"` {
			if !skip {
				err = t.load(q, line[1:])
			}
			if err == nil {
				err = next()
			}
		}
		if err != nil {
			return err
		}
	}
	// Reading to the end has zstd compare its checksum.
	if string(line[0]) != `"end"` || !errors.Is(lines.Decode(&line), io.EOF) {
		return errors.New("the backup is damaged: it does not end as it should")
	}
	// Uploads that were under way cannot go on; gc drops their parts.
	if err := q.exec("UPDATE uploads SET expires = 0, fence = -1"); err != nil {
		return err
	}
	return sqlTx.Commit()
}

func (t table) load(q querier, values []json.RawMessage) error {
	row := t.newRow()
	if len(values) != len(row) {
		return fmt.Errorf("the backup is damaged: a row of %s has %d values", t.name, len(values))
	}
	for i, value := range values {
		if err := json.Unmarshal(value, row[i]); err != nil {
			return fmt.Errorf("the backup is damaged: %w", err)
		}
		if row[i] = reflect.ValueOf(row[i]).Elem().Interface(); string(value) == "null" {
			row[i] = nil
		}
	}
	return q.insert(t.name, t.columns, "", row)
}
