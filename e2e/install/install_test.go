//go:build linux

// Package install_test gets treehaul in each of the ways that the README offers.
package install_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

const checkout = "../.."

// run returns what a command printed, or ends the test.
func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testkit.Need(t, args[0]), args[1:]...)
	// The variables given to the make that runs the tests are not for these.
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "MAKEFLAGS=")
	return output(t, cmd)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// expectWorksAnywhere syncs as a user who is not root, whose home is read-only.
func expectWorksAnywhere(t *testing.T, program string) {
	t.Helper()
	home, work := testkit.TempDir(t), testkit.TempDir(t)
	tree := testkit.Tree{"a": "one", "deep/b": "two", "empty/": "", "link": "-> a"}
	testkit.Write(t, filepath.Join(work, "src"), tree)
	testkit.Must(t, os.Chmod(work, 0o777))
	testkit.Must(t, os.Chmod(home, 0o555))
	for _, want := range []string{"3 created", "3 unchanged"} {
		cmd := exec.Command(program, "sync", "src", "dst")
		cmd.Dir, cmd.Env = work, []string{"HOME=" + home}
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: testkit.Nobody, Gid: testkit.Nobody}}
		}
		if out := output(t, cmd); !strings.Contains(out, want) {
			t.Errorf("want %q in %q", want, out)
		}
	}
	testkit.Read(t, filepath.Join(work, "dst")).Expect(t, tree)
}

func TestArchive(t *testing.T) {
	t.Parallel()
	dist, prefix := t.TempDir(), testkit.TempDir(t)
	run(t, checkout, "make", "dist", "PLATFORMS=linux/"+runtime.GOARCH, "VERSION=v9.8.7", "DIST="+dist)
	archive := "treehaul-v9.8.7-linux-" + runtime.GOARCH + ".tar.gz"
	if out := run(t, dist, "sha256sum", "-c", "SHA256SUMS"); out != archive+": OK\n" {
		t.Error(out)
	}
	run(t, dist, "tar", "-xzf", archive, "-C", prefix, "--strip-components=1")

	program := filepath.Join(prefix, "bin/treehaul")
	expectWorksAnywhere(t, program)
	if out := output(t, exec.Command(program, "--version")); !strings.HasPrefix(out, "treehaul v9.8.7 (go") {
		t.Error(out)
	}
	binary, err := elf.Open(program)
	testkit.Must(t, err)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the binary is not static")
	}
	shared := testkit.Read(t, filepath.Join(prefix, "share"))
	for name, want := range map[string]string{
		"man/man1/treehaul-sync.1":                `\-\-max\-delete N`,
		"man/man1/treehaul-store-token-create.1":  `\-\-read\-only`,
		"bash-completion/completions/treehaul":    "__start_treehaul",
		"zsh/site-functions/_treehaul":            "#compdef treehaul",
		"fish/vendor_completions.d/treehaul.fish": "complete -c treehaul",
		"doc/treehaul/docs/sync.md":               "# sync",
		"doc/treehaul/THIRD-PARTY-LICENSES":       "github.com/spf13/cobra",
	} {
		if !strings.Contains(shared[name], want) {
			t.Errorf("no %q in share/%s", want, name)
		}
	}
}

func TestClone(t *testing.T) {
	t.Parallel()
	origin, err := filepath.Abs(checkout)
	testkit.Must(t, err)
	if _, err := os.Stat(filepath.Join(origin, ".git")); err != nil {
		testkit.Skip(t, "this is not a git checkout")
	}
	clone := testkit.TempDir(t)
	run(t, clone, "git", "clone", "-q", "file://"+origin, ".")
	run(t, clone, "make")

	program := filepath.Join(testkit.TempDir(t), "treehaul")
	testkit.Must(t, os.Rename(filepath.Join(clone, "bin/treehaul"), program))
	version := strings.TrimSpace(run(t, clone, "git", "describe", "--tags", "--always"))
	testkit.Must(t, os.RemoveAll(clone))
	expectWorksAnywhere(t, program)
	if out := output(t, exec.Command(program, "--version")); !strings.HasPrefix(out, "treehaul "+version+" ") {
		t.Errorf("want %s in %q", version, out)
	}
}

const importer = `package main

import (
	"context"
	"fmt"

	"github.com/treehaul/treehaul/dupes"
	_ "github.com/treehaul/treehaul/image"
	"github.com/treehaul/treehaul/mirror"
	"github.com/treehaul/treehaul/scan"
	"github.com/treehaul/treehaul/walk"
)

var _ = dupes.Options{Filter: walk.Filter{}}

func main() {
	synced, err := mirror.Sync(context.Background(), "src", "dst", mirror.Options{})
	scanned, scanErr := scan.Scan(context.Background(), []string{"dst"}, scan.Options{})
	fmt.Print(synced.Created, scanned.Bytes, err, scanErr)
}
`

func TestImportFromAnotherModule(t *testing.T) {
	t.Parallel()
	clone, err := filepath.Abs(checkout)
	testkit.Must(t, err)
	dir := t.TempDir()
	testkit.Write(t, dir, testkit.Tree{"main.go": importer, "src/a": "12345"})
	run(t, dir, "go", "mod", "init", "example.com/importer")
	run(t, dir, "go", "mod", "edit", "-replace", "github.com/treehaul/treehaul="+clone)
	// With the clone's sums, go needs no checksum database.
	run(t, dir, "cp", filepath.Join(clone, "go.sum"), ".")
	if out := run(t, dir, "go", "run", "-mod=mod", "."); out != "1 5 <nil> <nil>" {
		t.Error(out)
	}
}
