package inventory

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

// A database that has applied a migration never sees an edit of it. Add a new one instead.
func TestReleasedMigrationsAreFrozen(t *testing.T) {
	for name, want := range map[string]string{
		"001_tables.sql": "8a1ca23a8c184fa33040583e1403a5d18a238443f8bbe770c087d301e1dd499e",
	} {
		script, err := migrations.ReadFile("migrations/" + name)
		if got := fmt.Sprintf("%x", sha256.Sum256(script)); err != nil || got != want {
			t.Errorf("%s has changed: %s, %v", name, got, err)
		}
	}
}

func FuzzStoredPath(f *testing.F) {
	for _, path := range []string{"/srv/ann", "/srv/a\xff", `/srv/a\xff`, "s3://bucket/line\nbreak"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		stored := store(path)
		if stored.exact() != path || !utf8.ValidString(stored.text) || strings.Contains(stored.text, "\x00") {
			t.Errorf("%q is stored as %+v", path, stored)
		}
	})
}
