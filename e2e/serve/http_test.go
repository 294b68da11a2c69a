package serve_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"mime/multipart"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func TestRangesAndConditions(t *testing.T) {
	t.Parallel()
	s, content := testkit.NewStore(t), trees.Bytes(1, 10*mib)
	etag := s.Put("a/b/file", content).Expect(http.StatusCreated).Header.Get("Etag")
	s.Get("a/b/file").ExpectBody(content)
	s.Get("a/b/file", "Range", "bytes=5000000-9000000").ExpectBody(content[5000000:9000001]).Expect(http.StatusPartialContent)
	s.Get("a/b/file", "Range", "bytes=-7", "If-Range", etag).ExpectBody(content[10*mib-7:])
	s.Get("a/b/file", "Range", "bytes=-7", "If-Range", `"other"`).ExpectBody(content)
	s.Get("a/b/file", "Range", "bytes=99999999-").Expect(http.StatusRequestedRangeNotSatisfiable)
	s.Get("a/b/file", "If-None-Match", etag).Expect(http.StatusNotModified)
	if head := s.Do(http.MethodHead, "/files/a/b/file", nil).Expect(http.StatusOK).Header; head.Get("Content-Length") != fmt.Sprint(10*mib) || head.Get("Etag") != etag {
		t.Errorf("HEAD gave %v", head)
	}
	for _, condition := range [][]string{{"If-None-Match", "*"}, {"If-Match", `"other"`}, {"If-Unmodified-Since", "Mon, 01 Jan 2001 00:00:00 GMT"}} {
		s.Do(http.MethodPut, "/files/a/b/file", strings.NewReader("new"), condition...).Expect(http.StatusPreconditionFailed)
		s.Do(http.MethodDelete, "/files/a/b/file", nil, condition...).Expect(http.StatusPreconditionFailed)
	}

	// The condition is judged again at the commit.
	slow := begin(t, s, "PUT /files/a/b/file", 4, "If-Match: "+etag)
	send(t, slow, []byte("sl"))
	s.Put("a/b/file", nil, "If-Match", etag).Expect(http.StatusOK)
	send(t, slow, []byte("ow"))
	expectStatus(t, slow, http.StatusPreconditionFailed)
	s.Get("a/b/file").ExpectBody(nil)
}

func TestVersionsTrashAndMoves(t *testing.T) {
	t.Parallel()
	s := testkit.NewStore(t)
	s.Put("dir/file", []byte("one"))
	s.Put("dir/file", []byte("two"))
	post(s, "/api/move", "from", "dir/file", "to", "dir/file").Expect(http.StatusNoContent)
	post(s, "/api/copy", "from", "dir/file", "to", "copy").Expect(http.StatusNoContent)
	post(s, "/api/move", "from", "copy", "to", "dir/file").Expect(http.StatusConflict)
	post(s, "/api/move", "from", "dir").Expect(http.StatusBadRequest)
	post(s, "/api/move", "from", "dir", "to", "new/dir").Expect(http.StatusNoContent)
	id := fmt.Sprint(list(s, "/files/new/dir/file?versions").Entries[0].ID)
	s.Get("new/dir/file?version=" + id).ExpectBody([]byte("one"))
	post(s, "/api/restore", "path", "new/dir/file", "id", id).Expect(http.StatusNoContent)

	s.Do(http.MethodDelete, "/files/", nil).Expect(http.StatusBadRequest)
	s.Do(http.MethodDelete, "/files/new/", nil).Expect(http.StatusNoContent)
	s.Get("new/dir/file").Expect(http.StatusNotFound)
	post(s, "/api/restore", "path", "new", "id", fmt.Sprint(list(s, "/api/trash").Entries[0].ID)).Expect(http.StatusNoContent)
	s.Get("new/dir/file").ExpectBody([]byte("one"))
}

func TestAFormOfManyFilesIsListedAndZipped(t *testing.T) {
	t.Parallel()
	s, want := testkit.NewStore(t), map[string][]byte{"sub/big": trees.Bytes(1, 9*mib), "sub/é \"q\".txt": {}}
	for i := range 1010 {
		want[fmt.Sprintf("%04d", i)] = fmt.Append(nil, "content ", i)
	}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	testkit.Must(t, form.WriteField("note", "no file"))
	for _, name := range append(slices.Sorted(maps.Keys(want)), "../escape") {
		part, err := form.CreateFormFile("file", name)
		testkit.Must(t, err)
		_, _ = part.Write(want[name])
	}
	testkit.Must(t, form.Close())
	whole := body.Bytes()
	s.Do(http.MethodPost, "/files/cut/", bytes.NewReader(whole[:len(whole)-mib]), "Content-Type", form.FormDataContentType()).Expect(http.StatusBadRequest)
	s.Get("cut/sub/big").Expect(http.StatusNotFound)

	reply := s.Do(http.MethodPost, "/files/d/", &body, "Content-Type", form.FormDataContentType()).Expect(http.StatusBadRequest)
	if got := testkit.Decode[struct{ Stored, Failed int }](reply); got.Stored != len(want) || got.Failed != 1 {
		t.Errorf("got %s", reply.Body)
	}
	first := list(s, "/files/d/")
	if rest := list(s, "/files/d/?after="+first.Next); len(first.Entries) != 1000 || len(rest.Entries) != 11 || rest.Next != "" || rest.Entries[10].Type != "folder" {
		t.Errorf("after %d entries came %+v", len(first.Entries), rest)
	}
	zipped := s.Get("d/?zip").Expect(http.StatusOK).Body
	archive, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	testkit.Must(t, err)
	for name, content := range want {
		if got, err := fs.ReadFile(archive, name); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("%s is wrong in the archive: %v", name, err)
		}
	}
}

func TestAnAbortedUploadLeavesNoFile(t *testing.T) {
	t.Parallel()
	s := testkit.NewStore(t)
	s.Put("old", []byte("old"))
	for _, name := range []string{"old", "dir/new"} {
		conn := begin(t, s, "PUT /files/"+name, 20*mib)
		send(t, conn, trees.Bytes(1, 10*mib))
		testkit.Must(t, conn.(*net.TCPConn).CloseWrite())
		_, _ = io.ReadAll(conn)
	}
	s.Get("old").ExpectBody([]byte("old"))
	s.Get("dir").Expect(http.StatusNotFound)
}

func TestLimitsGiveAQuickRefusal(t *testing.T) {
	t.Parallel()
	s := testkit.NewStore(t, "--max-upload", "1MiB", "--idle-timeout", "2s")
	s.Put("file", nil)
	for path, status := range map[string]int{
		strings.Repeat("n", 256):                               http.StatusRequestURITooLong,
		strings.Repeat("d/", 128) + "f":                        http.StatusRequestURITooLong,
		strings.Repeat(strings.Repeat("n", 200)+"/", 11) + "f": http.StatusRequestURITooLong,
		"a/../b": http.StatusBadRequest, "a/%2e%2e/b": http.StatusBadRequest, "a//b": http.StatusBadRequest, "nul%00": http.StatusBadRequest,
		"folder/": http.StatusBadRequest, "file/below": http.StatusConflict,
	} {
		expectStatus(t, begin(t, s, "PUT /files/"+path, 1000), status) // without waiting for the body
	}
	expectStatus(t, begin(t, s, "PUT /files/big", mib+1), http.StatusRequestEntityTooLarge)
	expectStatus(t, begin(t, s, "PUT /files/idle", 10), http.StatusRequestTimeout)
	s.Do(http.MethodPut, "/files/unsized", io.MultiReader(bytes.NewReader(make([]byte, mib+1)))).Expect(http.StatusRequestEntityTooLarge)
	s.Get("?limit=-1").Expect(http.StatusBadRequest)
	s.Do(http.MethodPost, "/api/changes", strings.NewReader("{")).Expect(http.StatusBadRequest)
	if left := list(s, "/files/").Entries; len(left) != 1 {
		t.Errorf("the store holds %+v", left)
	}
}

func TestDamageIsNeverServed(t *testing.T) {
	t.Parallel()
	s, content := testkit.NewStore(t), trees.Bytes(1, 6*mib)
	s.Put("file", content)
	packs, _ := filepath.Glob(s.CLI.Path("store/blobs/packs/*/*"))
	testkit.Must(t, trees.FlipByte(packs[0], 5*mib))
	s.Admin("check").Expect(0)
	expectText(t, s.Admin("check", "--deep").Expect(1).Stderr, "file: it is damaged")
	if reply := s.Get("file"); reply.Err == nil || !bytes.HasPrefix(content, reply.Body) {
		t.Errorf("the download ended with %v after %d bytes", reply.Err, len(reply.Body))
	}
	expectText(t, string(s.Get("file", "Range", fmt.Sprintf("bytes=%d-", 5*mib)).Expect(http.StatusInternalServerError).Body), "damaged")
	expectText(t, s.Admin("export", "out").Expect(1).Stderr, "damaged")
	testkit.Read(t, s.CLI.Path("out")).Expect(t, testkit.Tree{})
	s.Put("file", content)
	s.Get("file").ExpectBody(content)
	s.Admin("check", "--deep").Expect(0)
}
