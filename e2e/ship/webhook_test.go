//go:build linux

package ship_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

// receiver gives the answers, each "STATUS BODY", in turn, and the last one for ever.
type receiver struct {
	url string

	mu           sync.Mutex
	keys, bodies []string
}

func newReceiver(t *testing.T, answers ...string) *receiver {
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		key := request.Header.Get("Idempotency-Key")
		mac := hmac.New(sha256.New, []byte("hook-secret"))
		mac.Write([]byte(request.Header.Get("Treehaul-Timestamp") + "." + key + "." + string(body)))
		equal(t, "signature", request.Header.Get("Treehaul-Signature"), fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		r.mu.Lock()
		defer r.mu.Unlock()
		answer := answers[min(len(r.keys), len(answers)-1)]
		r.keys, r.bodies = append(r.keys, key), append(r.bodies, string(body))
		status, _ := strconv.Atoi(answer[:3])
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, answer[3:])
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/token-in-path"
	return r
}

func (r *receiver) heard() (keys, bodies []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keys, r.bodies
}

func TestWebhook(t *testing.T) {
	r := newRig(t)
	r.write(".", testkit.Tree{"build/server": "x", "secret": "\ufeffhook-secret\r\n"})
	image := r.image("build", r.ref("game:1"))
	run := func(code int, hook *receiver, args ...string) string {
		t.Helper()
		result := r.Run(append([]string{"deploy", "--verbose", "--to", hook.url, "--secret-file", "secret"}, args...)...).Expect(code)
		said := result.Stdout + result.Stderr
		if strings.Contains(said, "hook-secret") || strings.Contains(said, "token-in-path") {
			t.Errorf("a secret is in the output: %v", result)
		}
		return said
	}

	hook := newReceiver(t, "503", "000", `202 {"status":"pending"}`, "204")
	run(0, hook, r.ref("game:1"))
	keys, bodies := hook.heard()
	equal(t, "keys", strings.Join(keys, ""), strings.Repeat(keys[0], 4))
	equal(t, "body", bodies[3], fmt.Sprintf(`{"version":1,"event":"deploy","reference":%q,"repository":%q,"digest":%q}`, image.Reference, r.ref("game"), image.Digest))
	run(0, hook, "--rollback")
	keys, bodies = hook.heard()
	equal(t, "a new message has a new key", keys[4] != keys[0], true)
	equal(t, "body", bodies[4], `{"version":1,"event":"rollback"}`)

	mentions(t, run(1, &receiver{url: "http://" + testkit.UnusedAddr(t) + "/token-in-path"}, image.Reference), "connection refused", "nothing to put back")

	for answer, want := range map[string]string{"307": "no redirect is followed", "403 not your image": "not your image", `200 {"status":"superseded"}`: "someone else"} {
		hook = newReceiver(t, answer)
		mentions(t, run(1, hook, image.Reference), want)
		keys, _ = hook.heard()
		equal(t, "requests after "+answer, len(keys), 1)
	}

	for answer, want := range map[string]string{
		`200 {"status":"failed","message":"it crashed","logs":"segfault\u001b[2J"}`: `segfault\x1b[2J`,
		`200 {"status":"pending","message":"no free machine"}`:                      "not ready after 1ns: no free machine",
	} {
		hook = newReceiver(t, answer, "200")
		mentions(t, run(1, hook, image.Reference, "--timeout", "1ns"), want, "was put back")
		_, bodies = hook.heard()
		mentions(t, bodies[1], `"event":"rollback"`, image.Digest)
	}

	hook = newReceiver(t, `200 {"status":"ERROR"}`, `200 {"status":"pending"}`, `200 {"status":"failed","message":"no old image"}`)
	mentions(t, run(1, hook, image.Reference), "could NOT be put back: no old image")
}
