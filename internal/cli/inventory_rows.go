package cli

import (
	"time"

	"github.com/treehaul/treehaul/internal/inventory"
)

// These are objects in JSON and lines in CSV. A pointer is nil where the value is not known.

type rootRow struct {
	jsonPath
	State     string  `json:"state"`
	Every     float64 `json:"every_seconds"`
	DueAt     *string `json:"due_at"`
	ScannedAt *string `json:"scanned_at"`
	Files     *int64  `json:"files"`
	Bytes     *int64  `json:"bytes"`
	IsChild   bool    `json:"is_child"`
	Failures  int64   `json:"failures"`
	Error     *string `json:"error"`
	Snapshot  *string `json:"snapshot"`
}

func rootRowOf(r inventory.Root) rootRow {
	counted := !r.ScannedAt.IsZero() && !r.IsParent
	return rootRow{
		jsonPath: pathJSON(r.Path), State: string(r.State), Every: r.Every.Seconds(), DueAt: knownTime(r.Due), ScannedAt: knownTime(r.ScannedAt),
		Files: known(r.Files, counted), Bytes: known(r.Bytes, counted), IsChild: r.IsChild,
		Failures: int64(r.Failures), Error: known(r.Problem, r.Problem != ""), Snapshot: known(r.Snapshot, r.Snapshot != ""),
	}
}

type statusRow struct {
	Roots        int64       `json:"roots"`
	Parents      int64       `json:"parents"`
	Workers      int64       `json:"workers"`
	Files        int64       `json:"files"`
	Bytes        int64       `json:"bytes"`
	Backlog      int64       `json:"backlog"`
	BacklogAge   float64     `json:"backlog_age_seconds"`
	Scanning     int64       `json:"scanning"`
	NeverScanned int64       `json:"never_scanned"`
	Stale        int64       `json:"stale"`
	OldestResult float64     `json:"oldest_result_seconds"`
	Failed       int64       `json:"failed"`
	Emptied      int64       `json:"emptied"`
	Incomplete   int64       `json:"incomplete"`
	Problems     []rootRow   `json:"problems" csv:"-"`
	Errors       []jsonError `json:"errors" csv:"-"`
}

func statusRowOf(s *inventory.Status) statusRow {
	return statusRow{
		Roots: s.Roots, Parents: s.Parents, Workers: s.Workers, Files: s.Files, Bytes: s.Bytes,
		Backlog: s.Backlog, BacklogAge: s.BacklogAge.Seconds(), Scanning: s.Scanning,
		NeverScanned: s.NeverScanned, Stale: s.Stale, OldestResult: s.OldestResult.Seconds(),
		Failed: s.Failed, Emptied: s.Emptied, Incomplete: s.Incomplete,
		Problems: rowsOf(s.Problems, rootRowOf), Errors: []jsonError{},
	}
}

type usageRow struct {
	jsonPath
	Files        int64   `json:"files"`
	Bytes        int64   `json:"bytes"`
	GrowthFiles  *int64  `json:"growth_files"`
	GrowthBytes  *int64  `json:"growth_bytes"`
	OverQuota    bool    `json:"over_quota"`
	State        string  `json:"state"`
	ScannedAt    *string `json:"scanned_at"`
	ComparedWith *string `json:"compared_with"`
}

func (f reportFlags) rowOf(u inventory.Usage) usageRow {
	compared := !u.ComparedWith.IsZero()
	return usageRow{
		jsonPath: pathJSON(u.Path), Files: u.Files, Bytes: u.Bytes, GrowthFiles: known(u.FileGrowth, compared), GrowthBytes: known(u.ByteGrowth, compared),
		OverQuota: f.isOver(u), State: string(u.State), ScannedAt: knownTime(u.ScannedAt), ComparedWith: knownTime(u.ComparedWith),
	}
}

type scanRow struct {
	Number     int64                 `json:"number"`
	StartedAt  *string               `json:"started_at"`
	Duration   float64               `json:"duration_seconds"`
	State      string                `json:"state"`
	Files      *int64                `json:"files"`
	Dirs       *int64                `json:"dirs"`
	Bytes      *int64                `json:"bytes"`
	DiskBytes  *int64                `json:"disk_bytes"`
	Worker     string                `json:"worker"`
	ErrorCount int64                 `json:"error_count"`
	Errors     []inventory.PathError `json:"errors" csv:"-"`
	Largest    []inventory.Dir       `json:"largest" csv:"-"`
}

func scanRowOf(s inventory.Scan) scanRow {
	counted := s.State != inventory.Failed
	return scanRow{
		Number: s.Number, StartedAt: knownTime(s.Started), Duration: s.Took.Seconds(), State: string(s.State),
		Files: known(s.Files, counted), Dirs: known(s.Dirs, counted), Bytes: known(s.Bytes, counted), DiskBytes: known(s.DiskBytes, counted),
		Worker: s.Worker, ErrorCount: s.ErrorCount, Errors: s.Errors, Largest: s.Largest,
	}
}

// known is value, or nil unless ok.
func known[T any](value T, ok bool) *T {
	if !ok {
		return nil
	}
	return &value
}

func knownTime(t time.Time) *string {
	return known(t.UTC().Format("2006-01-02T15:04:05.000Z"), !t.IsZero())
}

func rowsOf[Item, Row any](items []Item, convert func(Item) Row) []Row {
	rows := make([]Row, len(items))
	for i, item := range items {
		rows[i] = convert(item)
	}
	return rows
}
