package cli

import (
	"encoding/csv"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/treehaul/treehaul/dupes"
	"github.com/treehaul/treehaul/internal/show"
)

// ranThrough reports whether a call's result is whole, but for the entries that failed.
func ranThrough(err error) bool { return err == nil || alreadyTold(err) }

func (c *console) printDupes(result *dupes.Result, f *dupesFlags, err error) {
	c.printErrors(result.Errors)
	switch {
	case c.json:
		object := c.beginObject()
		object.groups(result)
		if f.All {
			jsonList(object, "entries", result.Entries, entryJSON)
		}
		object.end(result.Errors, err)
	case !ranThrough(err):
	case f.format == "csv":
		c.aside(func() { c.writeDupesCSV(result, f.All) })
	case f.All:
		c.aside(func() { c.writeEntries(result.Entries, f.format == "nul") })
	case f.format == "fdupes":
		c.aside(func() { c.writePaths(result.Groups, show.Text, '\n') })
	case f.format == "nul":
		c.aside(func() { c.writePaths(result.Groups, func(path string) string { return path }, 0) })
	default:
		c.aside(func() { c.writeGroups(result.Groups) })
		if !c.quiet {
			c.printf("%s\n", dupesSummary(result))
		}
	}
}

// put is for use within aside; finish reports a failure.
func (c *console) put(texts ...string) {
	for _, text := range texts {
		_, _ = c.out.WriteString(text)
	}
}

func (c *console) writeGroups(groups []dupes.Group) {
	for i := range groups {
		g := &groups[i]
		kind := " files of "
		if g.IsDir {
			kind = " directories of "
		}
		c.put(g.ID, "  ", show.Number(int64(len(g.Members))), kind, show.Bytes(g.Size), ", ", show.Bytes(g.ReclaimableBytes), " reclaimable")
		if g.NamesDiffer {
			c.put("; names differ")
		}
		if g.Digest != "" {
			c.put("  ", g.Digest)
		}
		for _, m := range g.Members {
			c.put("\n  ", show.Text(m.Path))
			if m.Uncounted > 0 {
				c.put("  (also holds ", show.Count(int64(m.Uncounted), "entry that was", "entries that were"), " not compared)")
			}
			for _, link := range m.Links {
				c.put("\n    hard link: ", show.Text(link))
			}
		}
		c.put("\n\n")
	}
}

func dupesSummary(result *dupes.Result) string {
	if len(result.Groups) == 0 {
		return "no duplicates"
	}
	var dirs int64
	for i := range result.Groups {
		if result.Groups[i].IsDir {
			dirs++
		}
	}
	var counts []string
	if dirs > 0 {
		counts = append(counts, show.Count(dirs, "group", "groups")+" of directories")
	}
	if files := int64(len(result.Groups)) - dirs; files > 0 {
		counts = append(counts, show.Count(files, "group", "groups")+" of files")
	}
	return strings.Join(counts, ", ") + "; " + show.Bytes(result.ReclaimableBytes) + " reclaimable"
}

// writePaths ends each path with end, and each group with one more.
func (c *console) writePaths(groups []dupes.Group, spell func(string) string, end rune) {
	ending := string(end)
	for i := range groups {
		for _, m := range groups[i].Members {
			c.put(spell(m.Path), ending)
		}
		c.put(ending)
	}
}

func (c *console) writeEntries(entries []dupes.Entry, exact bool) {
	for _, e := range entries {
		if exact {
			c.put(e.Digest, "  ", e.Path, "\x00")
		} else {
			c.put(e.Digest, "  ", show.Text(e.Path), "\n")
		}
	}
}

func kindWord(isDir bool) string {
	if isDir {
		return "dir"
	}
	return "file"
}

func (c *console) writeDupesCSV(result *dupes.Result, all bool) {
	out := csv.NewWriter(c.out)
	defer out.Flush()
	row := func(id string, isDir bool, size int64, path, digest string) {
		// A spreadsheet would take such a name for a formula; "./" keeps it a path.
		if strings.ContainsAny(path[:1], "=+-@ ") {
			path = "." + string(filepath.Separator) + path
		}
		_ = out.Write([]string{id, kindWord(isDir), strconv.FormatInt(size, 10), show.Text(path), digest})
	}
	_ = out.Write([]string{"id", "kind", "size", "path", "digest"})
	ids := map[string]string{}
	for _, g := range result.Groups {
		for _, m := range g.Members {
			if all {
				ids[m.Path] = g.ID
			} else {
				row(g.ID, g.IsDir, g.Size, m.Path, g.Digest)
			}
		}
	}
	for _, e := range result.Entries {
		row(ids[e.Path], e.IsDir, e.Size, e.Path, e.Digest)
	}
}
