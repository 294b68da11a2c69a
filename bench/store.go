package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/treehaul/treehaul/internal/testkit/service"
)

const storeToken = "treehaul-bench-token"

var (
	serverMemory = &metric{"server memory", formatBytes}
	serverCPU    = &metric{"server CPU", func(n int64) string { return formatTime(time.Duration(n)) }}
)

// fileServer takes files by PUT, and gives them back by GET.
type fileServer struct {
	*service.Process
	root, query string // a file's URL is its name between these
}

func (s *fileServer) url(name string) string { return s.root + name + s.query }

// startStore runs a new store until e ends. A limit on its memory of 0 is none.
func (e *env) startStore(memoryLimit int64, flags ...string) (*fileServer, error) {
	ports, err := service.FreePorts(1)
	if err != nil {
		return nil, err
	}
	addr := service.Addr(ports[0])
	args := slices.Concat([]string{e.opts.treehaul, "serve", "--data", e.join("store"), "--listen", addr, "--gc-every", "0", "--backup-every", "0"}, flags)
	if memoryLimit > 0 {
		args = append([]string{"prlimit", fmt.Sprint("--data=", memoryLimit)}, args...)
	}
	s := &fileServer{root: "http://" + addr + "/files/"}
	s.Process, err = service.Start(e.ctx, service.Spec{
		Program: args[0], Args: args[1:], Dir: e.dir, Env: []string{"TREEHAUL_TOKEN=" + storeToken}, Ready: service.Listening(addr),
	})
	if err != nil {
		return nil, err
	}
	e.cleanup(func() error { s.Stop(); return nil })
	return s, e.warmUp(s)
}

func (e *env) startFiler() (*fileServer, error) {
	weed, err := service.StartS3(e.ctx, service.Seaweed, e.join("weed"))
	if err != nil {
		return nil, err
	}
	e.servers["weed"] = true
	e.cleanup(func() error { weed.Stop(); return nil })
	s := &fileServer{weed.Process, weed.Filer + "/bench/", "?fsync=true"}
	return s, e.warmUp(s)
}

// warmUp keeps what a server does once, on its first upload, off the clock.
func (e *env) warmUp(s *fileServer) error {
	return e.prepare(curl("-X", "PUT", "-H", "Content-Type: text/plain", "--data", "warm", s.url("warm")))
}

func curl(args ...string) command {
	return program("curl", "-sS", "--fail-with-body", "-H", "Authorization: Bearer "+storeToken).on(args...)
}

// measureServed is measure, with what the server used meanwhile.
func (t *trial) measureServed(s *fileServer, c command) error {
	_, before := s.used()
	err := t.measure(c)
	if peak, after := s.used(); peak > 0 {
		t.record(serverMemory, peak)
		t.record(serverCPU, int64(after-before))
	}
	return err
}

var peakResident = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// used returns the server's peak resident bytes and its CPU time so far.
func (s *fileServer) used() (peak int64, cpu time.Duration) {
	if s.Process == nil {
		return 0, 0
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.Pid()))
	match, fields := peakResident.FindSubmatch(status), bytes.Fields(stat)
	if match == nil || len(fields) < 15 {
		return 0, 0
	}
	number := func(text []byte) int64 { n, _ := strconv.ParseInt(string(text), 10, 64); return n }
	return number(match[1]) << 10, time.Duration(number(fields[13])+number(fields[14])) * 10 * time.Millisecond
}

func (e *env) request(method, url, contentType string, body io.Reader, use func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(e.ctx, method, url, body)
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + storeToken}, "Content-Type": {contentType}}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s", method, url, reply.Status)
	}
	return use(reply.Body)
}

// expectServed compares what a URL gives with a file.
func (e *env) expectServed(url, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return e.request(http.MethodGet, url, "", nil, func(body io.Reader) error {
		for want, got := make([]byte, 1<<20), make([]byte, 1<<20); ; {
			n, _ := io.ReadFull(file, want)
			m, _ := io.ReadFull(body, got)
			if !bytes.Equal(want[:n], got[:m]) {
				return fmt.Errorf("%s differs from %s", url, path)
			} else if n == 0 {
				return nil
			}
		}
	})
}

// sequentialWriter is the simple design: fixed chunks of 1 MiB, each named by its
// SHA-256 and synced before the next is read. It keeps one file.
type sequentialWriter struct {
	dir    string
	chunks []string
}

func (s *sequentialWriter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var err error
	if r.Method == http.MethodPut {
		err = s.write(r.Body)
	} else {
		for _, path := range s.chunks {
			data, _ := os.ReadFile(path) // the comparison notices a failure
			_, _ = w.Write(data)
		}
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (s *sequentialWriter) write(r io.Reader) error {
	for buf := make([]byte, 1<<20); ; {
		n, _ := io.ReadFull(r, buf)
		if n == 0 {
			return nil
		}
		file, err := os.Create(filepath.Join(s.dir, fmt.Sprintf("%x", sha256.Sum256(buf[:n]))))
		if err != nil {
			return err
		}
		_, err = file.Write(buf[:n])
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
		s.chunks = append(s.chunks, file.Name())
	}
}
