package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treehaul/treehaul/internal/inventory"
	"github.com/treehaul/treehaul/internal/show"
)

// reader makes a subcommand that prints what the database holds.
func (i *inventoryCLI) reader(use, short, example string, args int, run func(context.Context, *inventory.Inventory, []string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Example: "  treehaul inventory " + example, Args: needArgs(args, args),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := i.chooseFormat(cmd.Flags()); err != nil {
				return err
			}
			return i.with(cmd, false, func(ctx context.Context, inv *inventory.Inventory) error { return run(ctx, inv, args) })
		},
	}
	i.addFormatFlags(cmd)
	return cmd
}

func (i *inventoryCLI) list() *cobra.Command {
	return i.reader("list", "List the roots and their schedule", "list --csv", 0, func(ctx context.Context, inv *inventory.Inventory, _ []string) error {
		all, err := inv.List(ctx)
		if err != nil {
			return err
		}
		var roots, parents []inventory.Root
		for _, r := range all {
			if r.IsParent {
				parents = append(parents, r)
			} else {
				roots = append(roots, r)
			}
		}
		if printRecords(i, record{{"parents", recordsOf(parents, rootRecord)}}, "roots", roots, rootRecord) {
			return nil
		}
		rows, now := [][]string{{"EVERY", "SCANNED", "DUE", "STATE", "ROOT"}}, inv.Now()
		for _, r := range all {
			scanned, due := "never", "now"
			if !r.ScannedAt.IsZero() {
				scanned = showAge(now.Sub(r.ScannedAt)) + " ago"
			}
			if r.Due.After(now) {
				due = "in " + showAge(r.Due.Sub(now))
			}
			rows = append(rows, []string{showInterval(r.Every), scanned, due, string(r.State), rootName(r)})
		}
		i.printColumns(3, rows)
		return nil
	})
}

func rootName(r inventory.Root) string {
	if r.IsParent {
		return r.Path + " (--children)"
	}
	return r.Path
}

func rootRecord(r inventory.Root) record {
	counted := !r.ScannedAt.IsZero() && !r.IsParent
	return pathRecord(r.Path, record{
		{"state", string(r.State)}, {"every_seconds", r.Every.Seconds()}, {"due_at", timeField(r.Due)}, {"scanned_at", timeField(r.ScannedAt)},
		{"files", known(r.Files, counted)}, {"bytes", known(r.Bytes, counted)}, {"is_child", r.IsChild},
		{"failures", r.Failures}, {"error", known(r.Problem, r.Problem != "")}, {"snapshot", known(r.Snapshot, r.Snapshot != "")},
	})
}

func (i *inventoryCLI) status() *cobra.Command {
	return i.reader("status", "Show the backlog, staleness and failures", "status", 0, func(ctx context.Context, inv *inventory.Inventory, _ []string) error {
		s, err := inv.Status(ctx)
		if err != nil {
			return err
		}
		counts := record{
			{"roots", s.Roots}, {"parents", s.Parents}, {"workers", s.Workers}, {"files", s.Files}, {"bytes", s.Bytes},
			{"backlog", s.Backlog}, {"backlog_age_seconds", s.BacklogAge.Seconds()}, {"scanning", s.Scanning},
			{"never_scanned", s.NeverScanned}, {"stale", s.Stale}, {"oldest_result_seconds", s.OldestResult.Seconds()},
			{"failed", s.Failed}, {"emptied", s.Emptied}, {"incomplete", s.Incomplete},
		}
		if i.csv {
			i.printCSV(counts, []record{counts})
		} else if !printRecords(i, counts, "problems", s.Problems, rootRecord) {
			i.printStatus(&s)
			if s.Workers == 0 && s.Backlog > 0 {
				i.note("no worker is running; 'treehaul inventory work' scans what is due")
			}
		}
		return nil
	})
}

func (i *inventoryCLI) printStatus(s *inventory.Status) {
	n := show.Number
	backlog, stale := n(s.Backlog), n(s.Stale)
	if s.Backlog > 0 {
		backlog += ", the oldest due for " + showAge(s.BacklogAge)
	}
	if s.NeverScanned > 0 {
		stale += "; " + n(s.NeverScanned) + " never scanned"
	}
	if s.NeverScanned < s.Roots {
		stale += "; the oldest result is " + showAge(s.OldestResult) + " old"
	}
	i.printColumns(0, [][]string{
		{"roots", fmt.Sprintf("%s, with %s and %s", n(s.Roots), show.Count(s.Files, "file", "files"), show.Bytes(s.Bytes))},
		{"workers", n(s.Workers) + ", scanning " + show.Count(s.Scanning, "root", "roots")},
		{"backlog", backlog},
		{"stale", stale},
		{"problems", fmt.Sprintf("%s failed, %s emptied, %s incomplete", n(s.Failed), n(s.Emptied), n(s.Incomplete))},
	})
	if len(s.Problems) == 0 {
		return
	}
	var rows [][]string
	for _, r := range s.Problems {
		state := string(r.State)
		if r.Failures > 1 {
			state += fmt.Sprintf(" %d times", r.Failures)
		}
		rows = append(rows, []string{state, strings.TrimSuffix(rootName(r)+": "+r.Problem, ": ")})
	}
	i.printf("\n")
	i.printColumns(0, rows)
	if int64(len(rows)) < s.Failed+s.Emptied+s.Incomplete && len(rows) == inventory.MaxProblems {
		i.printf("and more; 'treehaul inventory list' shows them all\n")
	}
}

type reportFlags struct {
	by    string
	since time.Time
	quota int64
	top   int
}

func (i *inventoryCLI) report() *cobra.Command {
	var f reportFlags
	cmd := i.reader("report", "Rank the roots by size or growth", "report --by growth --since 7d --quota 50G", 0, func(ctx context.Context, inv *inventory.Inventory, _ []string) error {
		usage, err := inv.Report(ctx, f.by == "growth", f.since)
		if err != nil {
			return err
		}
		i.printReport(usage, f)
		i.noteShortHistories(usage, f.since)
		left, err := inv.Unreported(ctx)
		if left > 0 {
			i.note("left out " + show.Count(left, "root", "roots") + " with no result yet; 'treehaul inventory status' says why")
		}
		return err
	})
	flags := cmd.Flags()
	flags.Var(oneOf(&f.by, "size", "growth"), "by", "rank by `WHAT`: size (the default) or growth")
	flags.Var(momentValue(&f.since), "since", "measure growth from `WHEN`: 36h, 7d or 2024-05-31 (default: the scan before the latest)")
	flags.Var((*sizeValue)(&f.quota), "quota", "flag the roots that hold more than `SIZE`")
	flags.Var((*countValue)(&f.top), "top", "show only the first `N` roots")
	return cmd
}

func (i *inventoryCLI) noteShortHistories(usage []inventory.Usage, since time.Time) {
	var short int64
	for _, u := range usage {
		if !since.IsZero() && u.ComparedWith.After(since) {
			short++
		}
	}
	if short > 0 {
		i.note("for " + show.Count(short, "root", "roots") + " no scan is as old as --since, so growth is from the oldest that 'work --keep' has left")
	}
}

func (i *inventoryCLI) printReport(usage []inventory.Usage, f reportFlags) {
	isOver := func(u inventory.Usage) bool { return f.quota > 0 && u.Bytes > f.quota }
	var files, bytes, over int64
	for _, u := range usage {
		if files, bytes = files+u.Files, bytes+u.Bytes; isOver(u) {
			over++
		}
	}
	total := fmt.Sprintf("%s in %s and %s", show.Bytes(bytes), show.Count(files, "file", "files"), show.Count(int64(len(usage)), "root", "roots"))
	if f.top > 0 {
		usage = usage[:min(f.top, len(usage))]
	}
	if printRecords(i, record{{"files", files}, {"bytes", bytes}, {"over_quota", over}}, "roots", usage, func(u inventory.Usage) record {
		compared := !u.ComparedWith.IsZero()
		return pathRecord(u.Path, record{
			{"files", u.Files}, {"bytes", u.Bytes}, {"growth_files", known(u.FileGrowth, compared)}, {"growth_bytes", known(u.ByteGrowth, compared)},
			{"over_quota", isOver(u)}, {"state", string(u.State)}, {"scanned_at", timeField(u.ScannedAt)}, {"compared_with", timeField(u.ComparedWith)},
		})
	}) {
		return
	}
	rows := [][]string{{"SIZE", "GROWTH", "FILES", "ROOT"}}
	for _, u := range usage {
		growth, name := "-", u.Path
		if !u.ComparedWith.IsZero() {
			growth = signed(u.ByteGrowth, show.Bytes)
		}
		if isOver(u) {
			name += "  [over quota]"
		}
		if u.State != inventory.OK {
			name += "  [last scan: " + string(u.State) + "]"
		}
		rows = append(rows, []string{show.Bytes(u.Bytes), growth, show.Number(u.Files), name})
	}
	i.printColumns(3, rows)
	if f.quota > 0 {
		total += fmt.Sprintf("; %s over %s", show.Number(over), show.Bytes(f.quota))
	}
	i.printf("\n%s\n", total)
}

func (i *inventoryCLI) history() *cobra.Command {
	return i.reader("history ROOT", "List a root's scans, the newest first", "history /srv/users/ann", 1, func(ctx context.Context, inv *inventory.Inventory, args []string) error {
		path, scans, err := inv.History(ctx, args[0])
		if err == nil && !printRecords(i, pathRecord(path, nil), "scans", scans, scanRecord) {
			i.printHistory(path, scans)
		}
		return err
	})
}

func scanRecord(s inventory.Scan) record {
	counted := s.State != inventory.Failed
	return record{
		{"number", s.Number}, {"started_at", timeField(s.Started)}, {"duration_seconds", s.Took.Seconds()}, {"state", string(s.State)},
		{"files", known(s.Files, counted)}, {"dirs", known(s.Dirs, counted)}, {"bytes", known(s.Bytes, counted)}, {"disk_bytes", known(s.DiskBytes, counted)},
		{"worker", s.Worker}, {"error_count", s.ErrorCount}, {"errors", jsonOnly{s.Errors}}, {"largest", jsonOnly{s.Largest}},
	}
}

func (i *inventoryCLI) printHistory(path string, scans []inventory.Scan) {
	rows := [][]string{{"STARTED", "TOOK", "SIZE", "FILES", "STATE"}}
	for _, s := range scans {
		size, files, state := "-", "-", string(s.State)
		if s.State != inventory.Failed {
			size, files = show.Bytes(s.Bytes), show.Number(s.Files)
		}
		if len(s.Errors) > 0 {
			state += ": " + strings.TrimPrefix(s.Errors[0].Path+": ", show.UTF8(path)+": ") + s.Errors[0].Error
		}
		if s.ErrorCount > 1 {
			state += fmt.Sprintf(" (and %s more)", show.Number(s.ErrorCount-1))
		}
		rows = append(rows, []string{s.Started.Format(time.DateTime), show.Duration(s.Took), size, files, state})
	}
	i.printColumns(4, rows)
	latest := slices.IndexFunc(scans, func(s inventory.Scan) bool { return s.State != inventory.Failed })
	if latest < 0 || len(scans[latest].Largest) == 0 {
		return
	}
	rows = nil
	for _, dir := range scans[latest].Largest {
		rows = append(rows, []string{show.Bytes(dir.Bytes), dir.Path})
	}
	i.printf("\nLargest directories:\n")
	i.printColumns(1, rows)
}
