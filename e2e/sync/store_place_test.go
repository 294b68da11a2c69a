package sync_test

import (
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

var (
	toStore   = route{"to a store", toStoreRig}
	fromStore = route{"from a store", fromStoreRig}
)

func storeRig(t *testing.T) (*rig, storeFolder) {
	r := localRig(t)
	r.store = testkit.NewStore(t)
	r.Env, r.keeps = []string{"TREEHAUL_TOKEN=" + testkit.StoreToken}, trees.Data|trees.Modes|trees.FileTimes
	return r, storeFolder{t, r.store, "site"}
}

func toStoreRig(t *testing.T) *rig {
	r, folder := storeRig(t)
	r.dst = folder
	return r
}

func fromStoreRig(t *testing.T) *rig {
	r, folder := storeRig(t)
	r.source = folder.arg()
	r.stage = func() { r.store.CLI.Run("sync", "--delete", "--force", r.src, folder.arg()).Expect(0) }
	return r
}

// storeFolder reads and writes through the documented API with a plain client.
type storeFolder struct {
	t     *testing.T
	store *testkit.Store
	name  string
}

func (f storeFolder) path(name string) string {
	return (&url.URL{Path: f.name + "/" + name}).EscapedPath()
}
func (f storeFolder) arg() string               { return f.store.URL + "/files/" + f.name }
func (f storeFolder) sibling(name string) place { return storeFolder{f.t, f.store, name} }

func (f storeFolder) remove(name string) {
	f.store.Do(http.MethodDelete, "/files/"+f.path(name), nil).Expect(http.StatusNoContent)
}

func (f storeFolder) write(files tree) {
	for name, content := range files {
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			f.store.Put(f.path(name), []byte(target), "Treehaul-Mode", symlinkMode)
		} else {
			f.store.Put(f.path(name), []byte(content))
		}
	}
}

func (f storeFolder) tamper(name string) {
	old := f.store.Get(f.path(name)).Expect(http.StatusOK)
	old.Body[0] ^= 0xff
	f.store.Put(f.path(name), old.Body, "Treehaul-Mtime", old.Header.Get("Treehaul-Mtime"))
}

func (f storeFolder) view() string {
	dir := testkit.TempDir(f.t)
	f.copyInto(dir, "")
	return dir
}

func (f storeFolder) copyInto(dir, folder string) {
	type entry struct {
		Path, Type, Mode string
		Exact            []byte `json:"path_base64"`
		Mtime            time.Time
	}
	listing := f.store.Get(f.path(folder)+"?limit=10000").Expect(http.StatusOK, http.StatusNotFound)
	for _, e := range testkit.Decode[struct{ Entries []entry }](listing).Entries {
		if e.Exact != nil {
			e.Path = string(e.Exact)
		}
		name := strings.TrimPrefix(e.Path, f.name+"/")
		file := filepath.Join(dir, name)
		switch e.Type {
		case "symlink":
			testkit.Must(f.t, os.Symlink(string(f.store.Get(f.path(name)).Expect(http.StatusOK).Body), file))
			continue
		case "folder":
			testkit.Must(f.t, os.Mkdir(file, 0o755))
			f.copyInto(dir, name+"/")
		default:
			testkit.Must(f.t, os.WriteFile(file, f.store.Get(f.path(name)).Expect(http.StatusOK).Body, 0o644))
		}
		mode, err := strconv.ParseUint(e.Mode, 8, 32)
		testkit.Must(f.t, err)
		testkit.Must(f.t, os.Chmod(file, fs.FileMode(mode).Perm()))
		testkit.Must(f.t, os.Chtimes(file, time.Time{}, e.Mtime))
	}
}
