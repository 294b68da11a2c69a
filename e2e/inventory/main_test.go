// Package inventory_test checks inventory from outside, through the binary.
package inventory_test

import (
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/database"
	"github.com/treehaul/treehaul/internal/testkit"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, on a lease or a slow scan.
	if err := flag.Set("test.parallel", strconv.Itoa(max(8, runtime.NumCPU()))); err != nil {
		panic(err)
	}
	testkit.Main(m)
}

// rig is the binary with a database of its own.
type rig struct {
	*testkit.CLI
	t  *testing.T
	db string
}

// newRig takes "" for SQLite.
func newRig(t *testing.T, db string) *rig {
	r := &rig{testkit.New(t), t, db}
	if db == "" {
		r.db = r.Path("inventory.db")
	}
	r.Env = append(r.Env, "TREEHAUL_DB="+r.db)
	return r
}

func onBoth(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, newRig(t, "")) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, newRig(t, testkit.NewDatabase(t))) })
}

func (r *rig) run(code int, args ...string) testkit.Result {
	r.t.Helper()
	return r.Run(append([]string{"inventory"}, args...)...).Expect(code)
}

func (r *rig) worker(args ...string) *testkit.Process {
	return r.Start(append([]string{"inventory", "work"}, args...)...)
}

func (r *rig) write(tree testkit.Tree) { testkit.Write(r.t, r.Dir, tree) }

// users makes users/u0 and on, each with files files of two bytes.
func (r *rig) users(users, files int) {
	tree := testkit.Tree{}
	for i := range users * files {
		tree[fmt.Sprintf("users/u%d/d%d/f%d", i/files, i%files/10, i)] = "xx"
	}
	r.write(tree)
}

// again scans paths now.
func (r *rig) again(code int, path string, workFlags ...string) testkit.Result {
	r.t.Helper()
	r.run(0, "rescan", path)
	return r.run(code, append([]string{"work", "--once"}, workFlags...)...)
}

type root struct {
	Path, State, Error, Snapshot string
	PathBase64                   []byte `json:"path_base64"`
	Files, Bytes                 *int64
	Failures                     int64
	GrowthBytes                  *int64    `json:"growth_bytes"`
	OverQuota                    bool      `json:"over_quota"`
	DueAt                        time.Time `json:"due_at"`
	EverySeconds                 float64   `json:"every_seconds"`
}

// roots runs list or report.
func (r *rig) roots(args ...string) []root {
	r.t.Helper()
	return testkit.JSON[struct{ Roots []root }](r.run(0, append(args, "--json")...)).Roots
}

type storedScan struct {
	Number        int
	State, Worker string
	Files, Bytes  *int64
	Largest       []struct {
		Path  string
		Bytes int64
	}
	Errors []testkit.PathError
}

func (r *rig) history(path string) []storedScan {
	r.t.Helper()
	return testkit.JSON[struct{ Scans []storedScan }](r.run(0, "history", "--json", path)).Scans
}

type status struct{ Roots, Backlog, Scanning, Workers, Stale, Failed, Emptied, Incomplete int }

func (r *rig) status() status {
	r.t.Helper()
	return testkit.JSON[status](r.run(0, "status", "--json"))
}

// count asks the documented tables for one number.
func (r *rig) count(query string) (n int) {
	r.t.Helper()
	db, err := database.Open(r.t.Context(), r.db, database.Options{MustExist: true})
	testkit.Must(r.t, err)
	defer db.Close()
	testkit.Must(r.t, db.Read.QueryRowContext(r.t.Context(), query).Scan(&n))
	return n
}

func (r *rig) scans() int { return r.count("SELECT COUNT(*) FROM inventory_scans") }

func (r *rig) runningJobs() int {
	return r.count("SELECT COUNT(*) FROM river_job WHERE state = 'running'")
}

// expectOneScanEach checks for exactly one result, and the right one, for each root that users made.
func (r *rig) expectOneScanEach(users, files int) {
	r.t.Helper()
	right := r.count(fmt.Sprintf("SELECT COUNT(DISTINCT root_id) FROM inventory_scans WHERE state = 'ok' AND files = %d AND bytes = %d", files, 2*files))
	if all := r.scans(); all != users || right != users {
		r.t.Fatalf("%d scans are stored, and %d roots have a right one; want %d", all, right, users)
	}
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !happened(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func says(t *testing.T, run testkit.Result, words string) {
	t.Helper()
	if !strings.Contains(run.Stderr, words) {
		t.Errorf("no %q from %v", words, run)
	}
}
