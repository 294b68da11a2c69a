// Package serve_test drives "treehaul serve" and "treehaul store" as their users do.
package serve_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/testkit"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func TestMain(m *testing.M) { testkit.Main(m) }

type entry struct {
	Name, Path, Type, ETag string
	Size, ID               int64
}

type page struct {
	Entries []entry
	Next    string
}

func list(s *testkit.Store, path string) page {
	return testkit.Decode[page](s.Do(http.MethodGet, path, nil).Expect(http.StatusOK))
}

// post sends a URL-encoded form of names and values.
func post(s *testkit.Store, path string, fields ...string) testkit.Reply {
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return s.Do(http.MethodPost, path, strings.NewReader(form.Encode()), "Content-Type", "application/x-www-form-urlencoded")
}

// begin sends a request's head, and leaves its body to the test.
func begin(t *testing.T, s *testkit.Store, request string, length int, headers ...string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	testkit.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	headers = append(headers, "Host: store", "Authorization: Bearer "+testkit.StoreToken, fmt.Sprint("Content-Length: ", length))
	send(t, conn, []byte(request+" HTTP/1.1\r\n"+strings.Join(headers, "\r\n")+"\r\n\r\n"))
	return conn
}

func send(t *testing.T, conn net.Conn, data []byte) {
	t.Helper()
	_, err := conn.Write(data)
	testkit.Must(t, err)
}

func expectStatus(t *testing.T, conn net.Conn, want int) {
	t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testkit.Must(t, err)
	defer reply.Body.Close()
	if reply.StatusCode != want {
		t.Fatalf("got %s, want %d", reply.Status, want)
	}
}

func expectText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in %.2000q", want, got)
		}
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
