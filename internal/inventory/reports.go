package inventory

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/treehaul/treehaul/internal/fault"
)

// Root is a tracked root or parent.
type Root struct {
	Path     string
	IsParent bool
	IsChild  bool
	Every    time.Duration
	Due      time.Time
	State    State
	Problem  string
	Failures int64 // in a row
	// ScannedAt is when the latest scan that did not fail began. It is zero, like its totals, without one.
	ScannedAt    time.Time
	Files, Bytes int64
	Snapshot     string
}

// List returns every root and parent, by path.
func (inv *Inventory) List(ctx context.Context) ([]Root, error) {
	roots, err := inv.roots(ctx, "TRUE")
	slices.SortStableFunc(roots, func(a, b Root) int { return cmp.Compare(a.Path, b.Path) })
	return roots, err
}

func (inv *Inventory) roots(ctx context.Context, condition string, args ...any) ([]Root, error) {
	return collect(ctx, inv.db.Read, func(rows *sql.Rows, r *Root) error {
		var path storedPath
		err := rows.Scan(&path.text, &path.hex, &r.IsParent, &r.IsChild, &r.Every, (*moment)(&r.Due), &r.State, &r.Problem, &r.Failures,
			(*moment)(&r.ScannedAt), &r.Files, &r.Bytes, &r.Snapshot)
		r.Path = path.exact()
		return err
	}, `SELECT path, path_hex, kind = 'parent', parent_id IS NOT NULL, every_ms * 1000000, due_at, state, error, failures,
		scanned_at, COALESCE(files, 0), COALESCE(bytes, 0), snapshot FROM inventory_roots WHERE gone_at IS NULL AND `+condition, args...)
}

// Usage is a root's latest totals, and their change.
type Usage struct {
	Path                   string
	State                  State // Failed means that the totals are from an earlier scan
	ScannedAt              time.Time
	Files, Bytes           int64
	ComparedWith           time.Time // zero if there is no earlier scan
	FileGrowth, ByteGrowth int64
}

// Report returns the roots that have totals, the largest or the fastest growing
// first. Growth is from the last scan by since, or else the first after it; for
// a zero since, from the scan before the latest.
func (inv *Inventory) Report(ctx context.Context, byGrowth bool, since time.Time) ([]Usage, error) {
	const scans = "(SELECT number FROM inventory_scans WHERE root_id = r.id AND state <> 'failed'"
	earlier, args := scans+" AND number < r.good_scan ORDER BY number DESC LIMIT 1)", []any{}
	if !since.IsZero() {
		earlier = "COALESCE(" + scans + " AND started_at <= $1 ORDER BY number DESC LIMIT 1), " + scans + " AND number < r.good_scan ORDER BY number LIMIT 1))"
		args = append(args, since.UnixMilli())
	}
	usage, err := collect(ctx, inv.db.Read, func(rows *sql.Rows, u *Usage) error {
		var path storedPath
		err := rows.Scan(&path.text, &path.hex, &u.State, (*moment)(&u.ScannedAt), &u.Files, &u.Bytes, (*moment)(&u.ComparedWith), &u.FileGrowth, &u.ByteGrowth)
		u.Path = path.exact()
		return err
	}, `SELECT r.path, r.path_hex, r.state, r.scanned_at, r.files, r.bytes, s.started_at, COALESCE(r.files - s.files, 0), COALESCE(r.bytes - s.bytes, 0)
		FROM inventory_roots r LEFT JOIN inventory_scans s ON s.root_id = r.id AND s.number = `+earlier+`
		WHERE r.kind = 'root' AND r.gone_at IS NULL AND r.scanned_at IS NOT NULL`, args...)
	slices.SortFunc(usage, func(a, b Usage) int {
		if byGrowth && a.ByteGrowth != b.ByteGrowth {
			return cmp.Compare(b.ByteGrowth, a.ByteGrowth)
		}
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path))
	})
	return usage, err
}

// Unreported counts the roots that Report leaves out, for want of totals.
func (inv *Inventory) Unreported(ctx context.Context) (n int64, err error) {
	err = inv.db.Read.QueryRowContext(ctx, "SELECT COUNT(*) FROM inventory_roots WHERE kind = 'root' AND gone_at IS NULL AND scanned_at IS NULL").Scan(&n)
	return n, err
}

// Scan is one stored scan. A failed one has no totals.
type Scan struct {
	Number                        int64
	State                         State
	Worker                        string
	Started                       time.Time
	Took                          time.Duration
	Files, Dirs, Bytes, DiskBytes int64
	Largest                       []Dir
	ErrorCount                    int64
	Errors                        []PathError // the first few
}

// Dir is an element of the column inventory_scans.largest.
type Dir struct {
	Path  string `json:"path"`
	Files int64  `json:"files"`
	Bytes int64  `json:"bytes"`
}

// PathError is an element of the column inventory_scans.errors.
type PathError struct {
	Path  string `json:"path"`
	Error string `json:"error"`
}

// History returns the path as it is tracked, and its scans from new to old.
func (inv *Inventory) History(ctx context.Context, path string) (string, []Scan, error) {
	path, err := canonical(path)
	if err != nil {
		return "", nil, err
	}
	id, err := find(ctx, inv.db.Read, path, kindRoot)
	if err != nil {
		if _, notParent := find(ctx, inv.db.Read, path, kindParent); notParent == nil {
			err = fault.Refusef("%s is not scanned itself; name one of its subdirectories", path)
		}
		return "", nil, err
	}
	scans, err := collect(ctx, inv.db.Read, func(rows *sql.Rows, s *Scan) error {
		var largest, failures []byte
		err := rows.Scan(&s.Number, &s.State, &s.Worker, (*moment)(&s.Started), &s.Took, &s.Files, &s.Dirs, &s.Bytes, &s.DiskBytes, &largest, &s.ErrorCount, &failures)
		return errors.Join(err, json.Unmarshal(largest, &s.Largest), json.Unmarshal(failures, &s.Errors))
	}, `SELECT number, state, worker, started_at, duration_us * 1000, COALESCE(files, 0), COALESCE(dirs, 0), COALESCE(bytes, 0),
		COALESCE(disk_bytes, 0), largest, error_count, errors FROM inventory_scans WHERE root_id = $1 ORDER BY number DESC`, id)
	return path, scans, err
}
