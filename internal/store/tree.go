package store

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/treehaul/treehaul/internal/localfs"
)

// Condition may refuse a change, given what is at its path: nil for nothing.
type Condition func(existing *Entry) error

// Tree changes names within one transaction. A method that refuses has changed nothing.
type Tree struct{ *tx }

// Edit runs change in one transaction, even on a full disk.
func (s *Store) Edit(ctx context.Context, change func(Tree) error) error {
	return s.write(ctx, func(t *tx) error { return change(Tree{t}) })
}

// EditEach runs change n times in one transaction, and returns each call's refusal.
func (s *Store) EditEach(ctx context.Context, n int, change func(t Tree, i int) error) ([]error, error) {
	refusals := make([]error, n)
	return refusals, s.Edit(ctx, func(t Tree) error {
		for i := range refusals {
			if refusals[i] = change(t, i); refusals[i] != nil && !isRefusal(refusals[i]) {
				return refusals[i]
			}
		}
		return nil
	})
}

func (t *tx) insertEntry(e *Entry) error {
	var tag any
	if !e.Mode.IsDir() {
		tag = e.Tag[:]
	}
	return t.exec("INSERT INTO entries ("+entryColumns+") VALUES "+placeholders(8, 8),
		e.Path.key(int64(localfs.UnixMode(e.Mode)), e.Size, e.Mtime, tag, e.stream, e.start)...)
}

func (t *tx) setMeta(path Path, mode fs.FileMode, mtime int64) error {
	return t.exec("UPDATE entries SET mode = $3, mtime = $4"+whereKey, path.key(int64(localfs.UnixMode(mode)), mtime)...)
}

// ensureFolder makes a folder and its parents as needed.
func (t *tx) ensureFolder(path Path) error {
	if t.folders[path] {
		return nil
	}
	existing, err := t.find(path)
	switch {
	case err != nil:
		return err
	case existing == nil:
		if err = t.ensureFolder(path.Parent()); err == nil {
			err = t.insertEntry(&Entry{Path: path, Mode: folderMode, Mtime: t.now})
		}
	case !existing.Mode.IsDir():
		err = ErrConflict.because("%s is a file, not a folder", path)
	}
	t.folders[path] = err == nil
	return err
}

// MakeFolder makes a folder, or accepts the one that is there.
func (t Tree) MakeFolder(path Path) error { return t.ensureFolder(path) }

// SetMeta changes an entry's permissions and mtime.
func (t Tree) SetMeta(path Path, perm fs.FileMode, mtime int64, only Condition) error {
	e, err := t.getIf(path, only)
	if err != nil {
		return err
	}
	return t.setMeta(path, e.Mode.Type()|perm&localfs.PermBits, mtime)
}

func (t *tx) getIf(path Path, only Condition) (Entry, error) {
	e, err := t.get(path)
	if err == nil && only != nil {
		err = only(&e)
	}
	return e, err
}

// Delete moves an entry to the trash. A folder that holds anything needs recursive.
func (t Tree) Delete(path Path, recursive bool, only Condition) error {
	if path == "" {
		return ErrInvalid.because("the root cannot be deleted")
	}
	e, err := t.getIf(path, only)
	if err != nil {
		return err
	}
	event := t.number()
	if e.Mode.IsDir() {
		if inside, err := t.entries(" WHERE dir = $1 LIMIT 1", path.asDir()); err != nil {
			return err
		} else if len(inside) > 0 && !recursive {
			return ErrConflict.because("%s is not empty", path)
		}
		clear(t.folders)
		if err := t.retire(whereBelow, path.span(), event, deletedWithFolder); err != nil {
			return err
		}
	}
	return t.retire(whereKey, path.key(), event, deleted)
}

// retire moves entries to the history. Links to what is deleted end with it.
func (t *tx) retire(where string, args []any, event int64, why cause) error {
	err := t.exec("INSERT INTO history ("+entryColumns+", event, cause, retired) SELECT "+entryColumns+
		", CAST($3 AS BIGINT), CAST($4 AS BIGINT), CAST($5 AS BIGINT) FROM entries"+where, append(args, event, int64(why), t.now)...)
	if err == nil && why != replaced {
		err = t.exec("DELETE FROM shares"+where, args...)
	}
	if err != nil {
		return err
	}
	return t.exec("DELETE FROM entries"+where, args...)
}

// makeRoom readies path for an entry. With replace, a file that is there becomes a version.
func (t *tx) makeRoom(path Path, replace bool) error {
	existing, err := t.find(path)
	switch {
	case err != nil:
		return err
	case existing == nil:
		return t.ensureFolder(path.Parent())
	case existing.Mode.IsDir() || !replace:
		return ErrExists.because("%s already exists", path)
	}
	return t.retire(whereKey, path.key(), t.number(), replaced)
}

// Move renames a file or folder, with its versions and share links. Only a file can replace a file.
func (t Tree) Move(from, to Path, replace bool) error {
	e, err := t.get(from)
	switch {
	case err != nil || from == to:
		return err
	case from.Contains(to):
		return ErrConflict.because("%s cannot be moved into itself", from)
	case e.Mode.IsDir():
		err = t.checkMovedPaths(from, to)
	}
	if err == nil {
		err = t.makeRoom(to, replace && !e.Mode.IsDir())
	}
	if err != nil {
		return err
	}
	clear(t.folders)
	newDir := "CAST($3 || substr(dir, $4) AS BLOB)"
	if t.store.db.Postgres() {
		newDir = "CAST($3 AS BYTEA) || substr(dir, $4)"
	}
	// What is in the trash goes back to where it was deleted. "+ 0" keeps the planner off the index of causes.
	for table, only := range map[string]string{"entries": "", "shares": "", "history": fmt.Sprintf(" AND cause + 0 = %d", replaced)} {
		if err := t.exec("UPDATE "+table+" SET dir = $3, name = $4"+whereKey+only, from.key(to.key()...)...); err != nil {
			return err
		}
		if !e.Mode.IsDir() {
			continue
		}
		if err := t.exec("UPDATE "+table+" SET dir = "+newDir+whereBelow+only, from.span(to.asDir(), len(from.asDir())+1)...); err != nil {
			return err
		}
	}
	return nil
}

// checkMovedPaths refuses a move that would put something beyond the limits, and so out of reach.
func (t *tx) checkMovedPaths(from, to Path) error {
	return t.each(func(rows *sql.Rows) error {
		var dir []byte
		var longestName int
		if err := rows.Scan(&dir, &longestName); err != nil {
			return err
		}
		_, err := ParsePath(string(to) + string(joinColumns(dir, bytes.Repeat([]byte("x"), longestName))[len(from):]))
		return err
	}, "SELECT dir, MAX(length(name)) FROM entries"+whereBelow+" GROUP BY dir", from.span()...)
}

// Copy gives a file's content a second name, which takes no space.
func (t Tree) Copy(from, to Path, replace bool) error {
	e, err := t.get(from)
	switch {
	case err != nil || from == to:
		return err
	case e.Mode.IsDir():
		return ErrConflict.because("%s is a folder; only files are copied", from)
	}
	return t.putCopy(e, to, replace)
}

func (t *tx) putCopy(e Entry, to Path, replace bool) error {
	if err := t.makeRoom(to, replace); err != nil {
		return err
	}
	stream := t.number()
	err := t.exec("INSERT INTO parts (stream, start, digest) SELECT CAST($4 AS BIGINT), start, digest FROM parts"+whereRange,
		e.stream, e.start, e.start+e.Size, stream)
	if err != nil {
		return err
	}
	e.Path, e.stream = to, stream
	return t.insertEntry(&e)
}

const whereRange = " WHERE stream = $1 AND start >= $2 AND start < $3"

func (t *tx) dropParts(stream, start, end int64) error {
	return t.exec("DELETE FROM parts"+whereRange, stream, start, end)
}
