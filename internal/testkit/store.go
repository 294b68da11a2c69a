package testkit

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"
)

// StoreToken is the read-write token of every Store.
const StoreToken = "treehaul-test-token"

// Store is a running "treehaul serve". Its methods use a plain HTTP client.
type Store struct {
	*Process
	CLI    *CLI
	URL    string // without a slash at the end
	Client *http.Client
	// Where are the flags that name the store.
	Where []string

	t     testing.TB
	flags []string
}

// NewStore runs a store in a directory of its own.
func NewStore(t testing.TB, flags ...string) *Store {
	t.Helper()
	cli := New(t)
	return StartStore(cli, []string{"--data", cli.Path("store")}, flags...)
}

// StartStore runs a node of the store that where names.
func StartStore(cli *CLI, where []string, flags ...string) *Store {
	cli.t.Helper()
	cli.Env = append([]string{"TREEHAUL_TOKEN=" + StoreToken}, cli.Env...)
	s := &Store{CLI: cli, Where: where, t: cli.t, flags: flags, Client: &http.Client{Transport: new(http.Transport)}}
	s.t.Cleanup(s.Client.CloseIdleConnections)
	s.Restart()
	return s
}

var servingAt = regexp.MustCompile(`msg=serving url=(\S+)/\n`)

// Restart starts the node again, on another port, once it has been killed.
func (s *Store) Restart() {
	s.t.Helper()
	s.Process = s.CLI.Start(slices.Concat([]string{"serve", "--listen", "127.0.0.1:0"}, s.Where, s.flags)...)
	for deadline := time.After(time.Minute); ; {
		_, log := s.Output()
		if match := servingAt.FindStringSubmatch(log); match != nil {
			s.URL = match[1]
			return
		}
		select {
		case <-s.Exited():
			s.t.Fatalf("the store did not start: %v", s.Wait())
		case <-deadline:
			s.t.Fatalf("the store did not start:\n%s", log)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Admin runs "treehaul store …" on the store.
func (s *Store) Admin(args ...string) Result {
	s.t.Helper()
	return s.CLI.Run(slices.Concat([]string{"store"}, args, s.Where)...)
}

// Reply is a whole HTTP response. Err is set if there was none, or it broke off.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	Err    error

	store   *Store
	request string
}

// Do sends a request with the token. headers are names and values in turn, and may replace it.
func (s *Store) Do(method, path string, body io.Reader, headers ...string) Reply {
	reply := Reply{store: s, request: method + " " + path}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, body)
	if reply.Err = err; err != nil {
		return reply
	}
	request.Header.Set("Authorization", "Bearer "+StoreToken)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := s.Client.Do(request)
	if reply.Err = err; err != nil {
		return reply
	}
	defer response.Body.Close()
	reply.Status, reply.Header = response.StatusCode, response.Header
	reply.Body, reply.Err = io.ReadAll(response.Body)
	return reply
}

// Put stores a file, or ends the test. The path is escaped already.
func (s *Store) Put(path string, content []byte, headers ...string) Reply {
	s.t.Helper()
	return s.Do(http.MethodPut, "/files/"+path, bytes.NewReader(content), headers...).Expect(http.StatusOK, http.StatusCreated, http.StatusNoContent)
}

// Get asks for a path below /files/.
func (s *Store) Get(path string, headers ...string) Reply {
	return s.Do(http.MethodGet, "/files/"+path, nil, headers...)
}

// Expect ends the test unless the reply is whole and has one of the statuses.
func (r Reply) Expect(statuses ...int) Reply {
	r.store.t.Helper()
	if r.Err != nil || !slices.Contains(statuses, r.Status) {
		_, log := r.store.Output()
		r.store.t.Fatalf("%.200s: want %v, got %d (%v): %.300q\nlog: %s", r.request, statuses, r.Status, r.Err, r.Body, log)
	}
	return r
}

// ExpectBody ends the test unless the reply is a success with this content.
func (r Reply) ExpectBody(want []byte) Reply {
	r.store.t.Helper()
	if r.Expect(http.StatusOK, http.StatusPartialContent); !bytes.Equal(r.Body, want) {
		r.store.t.Fatalf("%s: want %d bytes %.40q, got %d bytes %.40q", r.request, len(want), want, len(r.Body), r.Body)
	}
	return r
}

// Decode returns a reply's JSON.
func Decode[T any](r Reply) (value T) {
	r.store.t.Helper()
	if err := json.Unmarshal(r.Body, &value); err != nil {
		r.store.t.Fatalf("%s: %v in %.300q", r.request, err, r.Body)
	}
	return value
}
