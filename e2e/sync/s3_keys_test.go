package sync_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func TestMoreThanAThousandAwkwardKeys(t *testing.T) {
	t.Parallel()
	const files = 1010
	r := upload.open(t)
	for i := range files {
		r.write(tree{fmt.Sprintf("d %d/a b+c%%41\t\n&%d", i%3, i): fmt.Sprint(i)})
	}
	r.hook(proxy.ShuffledListings)
	r.sync().expect(counts{Created: files})
	r.ForgetCache()
	r.sync("--delete").expect(counts{Unchanged: files})
	if w := r.wire(); w.Requests > 6 {
		t.Errorf("it took %v", w.ByOp)
	}
	r.remove("d 0", "d 1", "d 2")
	r.write(tree{"last": "x"})
	r.sync("--delete").expect(counts{Created: 1, Deleted: files})
	r.expectMirrored()
}

// shortPages makes the server end a page of a listing after every third key.
func shortPages(req *proxy.Request) proxy.Fault {
	if req.Op != "ListObjects" || req.URL.Query().Has("max-keys") {
		return proxy.Fault{}
	}
	return proxy.Fault{EditRequest: func(out *http.Request) error {
		out.URL.Opaque, out.URL.Path = "", req.URL.Path
		out.URL.RawQuery += "&max-keys=3"
		return service.SignS3(out)
	}}
}

// XML cannot hold most control characters, so servers garble them in keys and in continuation tokens.
func TestKeysWithControlCharactersAreListedOnce(t *testing.T) {
	onServers(t, copyingServers, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		files := tree{"\x1b[31m": "red", "d\x02/\x07\x1f": "several", "k\x02 0": "twin", "k\ufffd 0": "literal", "k\t": "tab"}
		for i := range 10 {
			files[fmt.Sprintf("k\x01 %d", i)] = fmt.Sprint(i)
		}
		r.write(files)
		r.hook(shortPages)
		r.sync().expect(counts{Created: len(files)})
		for name, want := range files {
			if got, _ := r.bucket.Get(r.remote().key(name)); got != want {
				t.Errorf("%q holds %q, want %q", name, got, want)
			}
		}
		r.ForgetCache()
		r.sync("--delete").expect(counts{Unchanged: len(files)})
		r.Run("sync", "--delete", r.dst.arg(), "back").Expect(0)
		testkit.ExpectSame(t, r.src, r.Path("back"), trees.Data)

		r.must(os.RemoveAll(r.src))
		r.write(tree{"last": "x"})
		r.sync("--delete").expect(counts{Created: 1, Deleted: len(files)})
		r.expectMirrored()
	})
}

func TestAwkwardKeysOnAWeakServer(t *testing.T) {
	t.Parallel()
	r := uploadRig(t, service.Rclone)
	r.write(tree{"a b": "1", "a+b": "2", "a%20b": "3", "dir/100%": "4", "dir.x": "5"})
	r.sync()
	r.expectSettled("--delete")
	r.Run("sync", r.dst.arg(), "back").Expect(0)
	testkit.ExpectSame(t, r.src, r.Path("back"), trees.Data)
}

func TestAnUnsortedListingChangesNothing(t *testing.T) {
	onRoutes(t, []route{upload, download, foreign}, func(_ *testing.T, r *rig) {
		r.must(trees.NewRandom(r.src, 1).Grow(40))
		r.hook(proxy.ShuffledListings)
		r.sync()
		r.expectSettled("--delete")
		r.expectMirrored()
	})
}

func TestAFailedListingDeletesNothing(t *testing.T) {
	t.Parallel()
	// The first page claims that another follows, which is then refused.
	secondPageFails := func(req *proxy.Request) proxy.Fault {
		if req.Op != "ListObjects" {
			return proxy.Fault{}
		} else if req.URL.Query().Has("continuation-token") {
			return accessDenied
		}
		return editListing("<IsTruncated>false</IsTruncated>", "<IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken>")(req)
	}
	for name, hook := range map[string]proxy.Hook{
		"second page":        secondPageFails,
		"truncated for ever": editListing("<IsTruncated>false</IsTruncated>", "<IsTruncated>true</IsTruncated>"),
	} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, []route{upload, download}, func(t *testing.T, r *rig) {
				r.write(tree{"file": "x"})
				r.dst.write(tree{"extra": "stays"})
				r.hook(hook)
				r.try("--delete").Expect(1)
				if testkit.Read(t, r.dst.view())["extra"] != "stays" {
					t.Error("the extra file was deleted")
				}
			})
		})
	}
}

func editListing(from, to string) proxy.Hook {
	return always(proxy.Fault{EditReply: func(reply *http.Response) error {
		return proxy.EditBody(reply, func(page []byte) []byte { return bytes.ReplaceAll(page, []byte(from), []byte(to)) })
	}}, "ListObjects")
}

// keySpace lets versitygw pose as a server that holds any key: the object
// stored as "placeholder" is listed and served under the given name.
func keySpace(name string) proxy.Hook {
	return func(req *proxy.Request) proxy.Fault {
		if req.Op == "ListObjects" {
			return editListing("placeholder", name)(req)
		}
		if base, ok := strings.CutSuffix(req.URL.Path, "/"+name); ok {
			return proxy.Fault{EditRequest: func(out *http.Request) error {
				out.URL.Opaque, out.URL.Path = "", base+"/placeholder"
				return service.SignS3(out)
			}}
		}
		return proxy.Fault{}
	}
}

func TestAKeyThatIsAlsoADirectoryIsReported(t *testing.T) {
	t.Parallel()
	r := foreign.open(t)
	r.write(tree{"placeholder": "page", "a/p.html": "below", "rest": "done"})
	r.hook(keySpace("a"))
	for range 2 {
		if rep := r.syncExpecting(1); len(rep.Errors) != 1 {
			t.Errorf("want one error from %v", rep.result)
		}
		held := testkit.Read(t, r.dst.view())
		if len(held) != 2 || held["rest"] != "done" || held["a"] != "page" && held["a/p.html"] != "below" {
			t.Errorf("the destination holds %q", held)
		}
	}
}

func TestNoKeyLeadsOutsideTheDestination(t *testing.T) {
	t.Parallel()
	onCases(t, map[string]string{
		"parent":          "../outside/file",
		"nested parent":   "a/../../outside/file",
		"leading slash":   "/file",
		"empty component": "a//file",
		"dot":             "./rest",
		"below a symlink": "link/file",
	}, func(t *testing.T, name string) {
		r := foreign.open(t)
		testkit.Write(t, r.Path("outside"), tree{"file": "victim"})
		intact := unchanged(t, r.Path("outside"))
		r.write(tree{"placeholder": "intruder", "link": "-> ../outside", "rest": "done"})
		r.hook(keySpace(name))
		for range 2 {
			r.syncExpecting(1)
		}
		intact()
		if rest, err := os.ReadFile(r.Path("dst/rest")); string(rest) != "done" {
			t.Errorf("rest holds %q (%v)", rest, err)
		}
	})
}

func TestObjectsWithoutUsableMetadataGetPlainModes(t *testing.T) {
	t.Parallel()
	r := foreign.open(t)
	r.remote().write(tree{"dir/bare": "x", "marker/": ""})
	r.bucket.Put(r.remote().key("garbled"), "y", map[string]string{"mode": "rwx", "mtime": "yesterday"})
	r.sync().expect(counts{Created: 2})
	r.expectSettled()
	want := testkit.TempDir(t)
	testkit.Write(t, want, tree{"dir/bare": "x", "marker/": "", "garbled": "y"})
	testkit.ExpectSame(t, want, r.dst.view(), r.keeps)
}
