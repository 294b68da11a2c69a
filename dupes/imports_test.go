package dupes_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The list is of what is allowed, so that it also catches an SDK or a database that is added later.
func TestLinksNoCloudSDKAndNoDatabase(t *testing.T) {
	allowed := []string{"github.com/treehaul/treehaul/", "golang.org/x/", "github.com/zeebo/blake3", "github.com/klauspost/cpuid", "github.com/dustin/go-humanize"}
	out, err := exec.Command("go", "list", "-deps", "-f", "{{.Standard}} {{.ImportPath}}", ".").Output()
	if err != nil || !strings.Contains(string(out), "/internal/walker\n") {
		t.Fatalf("go list: %v: %s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		standard, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		known := standard == "true" || slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
		if !known || path == "net/http" || path == "database/sql" {
			t.Errorf("package dupes links %s", path)
		}
	}
}
