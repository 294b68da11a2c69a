package journal

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzParse checks that no accepted journal names a path outside its root, and
// that its records survive being written again.
func FuzzParse(f *testing.F) {
	const head = `{"format":"treehaul dupes journal","version":1,"records":1}` + "\n"
	f.Add(head + `{"method":"reflink","keeper":{"root":"/r","path":"a"},"size":5,"copies":[{"names":[{"root":"/r","path":"b/c"}]}]}`)
	f.Add(head + `{"method":"delete","keeper":{"root":"/r","path":{"base64":"Y2Fm6Q=="}},"size":5,"blake3":"` + strings.Repeat("ab", 32) +
		`","copies":[{"names":[{"root":"/s","path":"d/e"}],"mode":33188,"uid":1,"gid":2,"mtime_ns":-3,"xattrs":[{"name":"user.x","value":{"base64":"/w=="}}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		records, err := parse(strings.NewReader(text))
		if err != nil {
			return
		}
		for _, record := range records {
			names := []Name{record.Keeper}
			for _, c := range record.Copies {
				names = append(names, c.Names...)
			}
			for _, name := range names {
				if place, last := name.Split(); !filepath.IsAbs(place.Base) || !filepath.IsLocal(filepath.Join(place.Rel, last)) || last == "" {
					t.Errorf("accepted %q in %q", name.Path, name.Root)
				}
			}
			written, _ := json.Marshal(record)
			again, err := parse(strings.NewReader(head + string(written)))
			if err != nil || again[0].Keeper != record.Keeper || len(again[0].Copies) != len(record.Copies) {
				t.Errorf("%s came back as %+v, %v", written, again, err)
			}
		}
	})
}
