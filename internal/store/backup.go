package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	backupFolder = "backups"
	backupTime   = "20060102T150405.000Z"
)

var backupName = regexp.MustCompile(`^\d{8}T\d{6}\.\d{3}Z-[A-Z2-7]{4}$`)

// Backup is a copy of the database, kept with the blobs. Names sort by age.
type Backup struct {
	Name string `json:"name"`
	Size int64  `json:"bytes"`
}

func (b Backup) blob() string { return backupFolder + "/" + b.Name }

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
	if b.Name, err = s.nextBackupName(ctx); err != nil {
		return b, err
	}
	if err := s.dump(ctx, file); err != nil {
		return b, err
	}
	if b.Size, err = file.Seek(0, io.SeekCurrent); err != nil {
		return b, err
	}
	if err := s.blobs.Put(ctx, b.blob(), file, b.Size); err != nil {
		return b, err
	}
	if err := s.write(ctx, lease.renew); err != nil {
		_ = s.blobs.Delete(context.WithoutCancel(ctx), b.blob()) // gc may have taken its packs
		return b, err
	}
	return b, nil
}

// nextBackupName sorts after all others whatever the clock says, since pruning and restoring go by that order.
func (s *Store) nextBackupName(ctx context.Context) (string, error) {
	all, err := s.backups(ctx)
	at := s.now()
	for _, b := range all {
		if taken, _ := time.Parse(backupTime, b.Name[:len(backupTime)]); at.Sub(taken) < time.Millisecond {
			at = taken.Add(time.Millisecond)
		}
	}
	return at.UTC().Format(backupTime) + "-" + rand.Text()[:4], err
}

// Backups lists a store's backups, oldest first. It needs no database.
func Backups(ctx context.Context, opts Options) ([]Backup, error) {
	s, err := openMarked(ctx, opts)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.backups(ctx)
}

func (s *Store) backups(ctx context.Context) (all []Backup, err error) {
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
	all, err := s.backups(ctx)
	for i := 0; i < len(all)-keep && err == nil; i++ {
		err = s.blobs.Delete(ctx, all[i].blob())
	}
	return err
}

// readBackups calls use for each backup, and returns what is wrong with the damaged ones, by name.
func (s *Store) readBackups(ctx context.Context, use func(*dumpReader) error) (damaged map[string]error, err error) {
	all, err := s.backups(ctx)
	if err != nil {
		return nil, err
	}
	damaged = map[string]error{}
	for _, b := range all {
		err := s.readBackup(ctx, b, use)
		if errors.Is(err, ErrDamaged) {
			// It may only have been pruned since the listing.
			why := err
			var left []Backup
			if left, err = s.backups(ctx); slices.Contains(left, b) {
				damaged[b.blob()] = why
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return damaged, nil
}

func (s *Store) packsOfBackups(ctx context.Context) (map[string]bool, error) {
	needed := map[string]bool{}
	damaged, err := s.readBackups(ctx, func(d *dumpReader) error {
		for _, name := range d.Packs {
			needed[name] = true
		}
		return nil
	})
	for name, why := range damaged {
		err = errors.Join(err, fmt.Errorf("gc cannot tell which packs to keep: %w; run 'treehaul store backup', and delete %s from %s", why, name, s.blobs))
	}
	return needed, err
}
