package compat_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/database"
	"github.com/treehaul/treehaul/internal/testkit"
)

const sampleRoots = "/mnt/treehaul-sample/"

func execSQL(t *testing.T, location, script string) {
	t.Helper()
	db, err := database.Open(t.Context(), location, database.Options{MustExist: true})
	testkit.Must(t, err)
	defer db.Close()
	_, err = db.Write.ExecContext(t.Context(), script)
	testkit.Must(t, err)
}

// extendsJSON reports whether got is want, but for fields that objects have gained.
func extendsJSON(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for name := range want {
			value, has := object[name]
			ok = ok && has && extendsJSON(value, want[name])
		}
		return ok
	case []any:
		list, ok := got.([]any)
		ok = ok && len(list) == len(want)
		for i := range want {
			ok = ok && extendsJSON(list[i], want[i])
		}
		return ok
	}
	return got == want
}

// Each sample has what its release printed for it, and a job whose worker was killed.
func TestInventoryV1(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			c := withSample(t, "inventory-v1/"+kind)
			files, location := testkit.Read(t, c.Dir), c.Path("inventory.db")
			if kind == "postgres" {
				location = testkit.NewDatabase(t)
				execSQL(t, location, files["dump.sql"])
			}
			run := func(code int, args ...string) testkit.Result {
				t.Helper()
				return c.Run(append([]string{"inventory", "--db", location}, args...)...).Expect(code)
			}
			for file, args := range map[string][]string{
				"list.json": {"list"}, "report.json": {"report"}, "history-ann.json": {"history", sampleRoots + "users/ann"},
				"history-missing.json": {"history", sampleRoots + "missing"}, "history-gone.json": {"history", sampleRoots + "users/gone"},
			} {
				var want any
				testkit.Must(t, json.Unmarshal([]byte(files[file]), &want))
				if got := run(0, append(args, "--json")...); !extendsJSON(testkit.JSON[any](got), want) {
					t.Errorf("want %s from %v", file, got)
				}
			}

			// Work goes on in it, whatever this machine's clock says of the sample's times.
			execSQL(t, location, "UPDATE inventory_workers SET expires_at = 0")
			testkit.Must(t, os.Mkdir(c.Path("new"), 0o755))
			run(0, "add", "new")
			run(0, "rescan", sampleRoots+"queued", sampleRoots+"users/ann")
			run(1, "work", "--once")
			for root, want := range map[string]string{"new": "ok", sampleRoots + "queued": "failed", sampleRoots + "users/ann": "failed ok ok"} {
				var states []string
				for _, scan := range testkit.JSON[struct{ Scans []struct{ State string } }](run(0, "history", "--json", root)).Scans {
					states = append(states, scan.State)
				}
				if got := strings.Join(states, " "); got != want {
					t.Errorf("%s: got the scans %q, want %q", root, got, want)
				}
			}

			execSQL(t, location, "INSERT INTO inventory_migrations (version) VALUES (1000)")
			if refusal := run(2, "status"); !strings.Contains(refusal.Stderr, "upgrade treehaul") {
				t.Error(refusal)
			}
		})
	}
}
