package sync_test

import (
	"encoding/binary"
	"os"
	"testing"
	"unicode/utf16"
)

var mixed = tree{"a.txt": "1", "a.log": "2", "keep.log": "3", "logs/x.txt": "4", "sub/a.log": "5", "sub/b.txt": "6", "sub/logs": "7"}

func only(names ...string) tree {
	subset := tree{}
	for _, name := range names {
		subset[name] = mixed[name]
	}
	return subset
}

func TestPatternsChooseWhatIsSynced(t *testing.T) {
	t.Parallel()
	type patterns struct {
		flags []string
		want  tree
	}
	onCasesAndRoutes(t, map[string]patterns{
		"at any depth":     {[]string{"--exclude", "*.log"}, only("a.txt", "logs/x.txt", "sub/b.txt", "sub/logs")},
		"anchored":         {[]string{"--exclude", "/*.log", "--exclude", "sub/*.txt"}, only("a.txt", "logs/x.txt", "sub/a.log", "sub/logs")},
		"directories only": {[]string{"--exclude", "logs/", "--exclude", "**/a.*"}, only("keep.log", "sub/b.txt", "sub/logs")},
		"the later wins":   {[]string{"--exclude", "*.log", "--include", "keep.log", "--exclude", "sub"}, only("a.txt", "keep.log", "logs/x.txt")},
		"include first":    {[]string{"--include", "*.txt", "--exclude", "a.txt"}, only("logs/x.txt", "sub/b.txt")},
	}, func(_ *testing.T, r *rig, c patterns) {
		r.write(mixed)
		r.sync(c.flags...).expect(counts{Created: len(c.want)})
		r.expectHolds(c.want)
	})
}

func TestDeleteSparesWhatIsExcluded(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		r.dst.write(tree{"logs/today": "l", "old/logs/nested": "n", "old/file": "f", "extra": "e"})
		r.write(tree{"file": "x", "logs/today": "ours"})
		r.sync("--delete", "--exclude", "logs/").expect(counts{Created: 1, Deleted: 2})
		r.expectHolds(tree{"file": "x", "logs/today": "l", "old/logs/nested": "n"})
	})
}

func TestAFileNeverReplacesExcludedContents(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		r.dst.write(tree{"x/keep.log": "precious"})
		r.write(tree{"x": "file"})
		r.syncExpecting(1, "--delete", "--exclude", "*.log").expectError("x", "")
		r.expectHolds(tree{"x/keep.log": "precious"})
	})
}

func TestTheIgnoreFileIsRead(t *testing.T) {
	onRoutes(t, []route{local, upload}, func(_ *testing.T, r *rig) {
		const rules = "# build litter\n*.log\n!keep.log\nlogs/\n"
		r.write(mixed)
		r.write(tree{".treehaulignore": rules})
		r.dst.write(tree{"theirs.log": "t"})
		r.sync("--delete")
		want := only("a.txt", "keep.log", "sub/b.txt", "sub/logs")
		want[".treehaulignore"], want["theirs.log"] = rules, "t"
		r.expectHolds(want)
	})
}

func TestPatternFilesAreReadAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	utf16LE := func(text string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			data = binary.LittleEndian.AppendUint16(data, unit)
		}
		return string(data)
	}
	onCases(t, map[string]string{
		"plain":            "*.log\nlogs\n",
		"no final newline": "*.log\nlogs",
		"BOM and CRLF":     "\ufeff*.log\r\n\r\n# note\r\nlogs\r\n",
		"UTF-16":           utf16LE("\ufeff*.log\r\nlogs\r\n"),
	}, func(t *testing.T, content string) {
		r := localRig(t)
		r.write(mixed)
		r.must(os.WriteFile(r.Path("patterns"), []byte(content), 0o644))
		r.sync("--exclude-from", "patterns")
		r.expectHolds(only("a.txt", "sub/b.txt"))
	})
}
