package store

import (
	"context"
	"fmt"
	"math"
)

// cause is why an entry is in the history.
type cause int64

const (
	replaced cause = iota
	deleted
	deletedWithFolder
)

// Version is an entry as it was until it was replaced or deleted.
type Version struct {
	Entry
	// ID is that of the event, which a deleted folder shares with its content.
	ID      int64
	Retired int64 // nanoseconds since 1970
	Deleted bool
}

func (q querier) versions(where string, args ...any) ([]Version, error) {
	type row struct {
		entryRow
		event, retired int64
		cause          cause
	}
	rows, err := collect(q, func(r *row) []any { return append(r.fields(), &r.event, &r.retired, &r.cause) },
		"SELECT "+entryColumns+", event, retired, cause FROM history"+where, args...)
	if err != nil {
		return nil, err
	}
	versions := make([]Version, len(rows))
	for i, r := range rows {
		versions[i] = Version{r.entry(), r.event, r.retired, r.cause != replaced}
	}
	return versions, nil
}

// Versions returns up to limit earlier states of a file, newest first, from below the ID before unless that is 0.
func (s *Store) Versions(ctx context.Context, path Path, before int64, limit int) ([]Version, error) {
	return s.reader(ctx).versions(whereKey+" AND tag IS NOT NULL AND event < $3 ORDER BY event DESC LIMIT $4", path.key(orLatest(before), limit)...)
}

// Trash returns what was deleted, paged as Versions is. A folder stands for its content.
func (s *Store) Trash(ctx context.Context, before int64, limit int) ([]Version, error) {
	return s.reader(ctx).versions(" WHERE cause = $1 AND event < $2 ORDER BY event DESC LIMIT $3", int64(deleted), orLatest(before), limit)
}

func orLatest(before int64) int64 {
	if before == 0 {
		return math.MaxInt64
	}
	return before
}

// Version returns one earlier state of a path.
func (s *Store) Version(ctx context.Context, path Path, id int64) (Version, error) {
	return s.reader(ctx).version(path, id)
}

func (q querier) version(path Path, id int64) (Version, error) {
	found, err := q.versions(whereKey+" AND event = $3", path.key(id)...)
	if err != nil {
		return Version{}, err
	} else if len(found) == 0 {
		return Version{}, ErrNotFound.because("%s has no version %d", path, id)
	}
	return found[0], nil
}

// Restore brings back a version, or takes a file or folder out of the trash. A
// file that has the name by now becomes a version, so nothing is lost.
func (s *Store) Restore(ctx context.Context, path Path, id int64) error {
	return s.write(ctx, func(t *tx) error {
		v, err := t.version(path, id)
		if err != nil {
			return err
		}
		if !v.Deleted {
			return t.putCopy(v.Entry, path, true)
		}
		for batch := []Version{v}; len(batch) > 0; {
			for i := range batch {
				if err := t.undelete(&batch[i]); err != nil {
					return err
				}
			}
			if batch, err = t.versions(whereBelow+" AND event = $3 ORDER BY dir, name LIMIT $4", path.span(id, pageSize)...); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *tx) undelete(v *Version) error {
	existing, err := t.find(v.Path)
	if merges := existing != nil && existing.Mode.IsDir() && v.Mode.IsDir(); err == nil && !merges {
		if err = t.makeRoom(v.Path, !v.Mode.IsDir()); err == nil {
			err = t.insertEntry(&v.Entry)
		}
	}
	if err != nil {
		return err
	}
	return t.exec("DELETE FROM history"+whereKey+" AND event = $3", v.Path.key(v.ID)...)
}

// Purge forgets a version, or an item of the trash, for good. The path counts
// because all that was deleted with a folder has one ID.
func (s *Store) Purge(ctx context.Context, path Path, id int64) error {
	if _, err := s.Version(ctx, path, id); err != nil {
		return err
	}
	_, err := s.purge(ctx, " WHERE event = $1 AND (dir = $2 AND name = $3 OR dir >= $4 AND dir < $5)", append([]any{id}, path.key(path.span()...)...)...)
	return err
}

// EmptyTrash forgets everything that was deleted.
func (s *Store) EmptyTrash(ctx context.Context) error {
	_, err := s.purge(ctx, " WHERE cause + 0 > $1", int64(replaced)) // in the order of events, not by the index of causes
	return err
}

// purge works in short transactions. A folder goes after its content, so that
// an interrupted purge leaves nothing that the trash does not show.
func (s *Store) purge(ctx context.Context, where string, args ...any) (total int64, err error) {
	where += fmt.Sprintf(" AND event <= $%d ORDER BY event DESC, dir DESC, name DESC LIMIT %d", len(args)+1, pageSize)
	upTo := int64(math.MaxInt64)
	var batch []Version
	for {
		err = s.write(ctx, func(t *tx) (err error) {
			batch, err = t.versions(where, append(args, upTo)...)
			for i := 0; i < len(batch) && err == nil; i++ {
				v := &batch[i]
				if err = t.dropParts(v.stream, v.start, v.start+v.Size); err == nil {
					err = t.exec("DELETE FROM history"+whereKey+" AND event = $3", v.Path.key(v.ID)...)
				}
			}
			return err
		})
		if total += int64(len(batch)); err != nil || len(batch) < pageSize {
			return total, err
		}
		upTo = batch[pageSize-1].ID
	}
}
