package main

import (
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/treehaul/treehaul/internal/testkit/proxy"
)

var (
	served1GB   = equalFiles("served-1gb", 1, gB)
	served300MB = equalFiles("served-300mb", 1, 300*mB)
	served64    = equalFiles("served-64", 64, 20*mB)
	served20k   = shape{files: 20_000, meanSize: 4 * kB, perDir: 30, fanOut: 10}.dataset("served-20k")

	replyTime = &metric{"reply", func(n int64) string { return formatTime(time.Duration(n)) }}
)

func serveSuite() []benchCase {
	return []benchCase{
		{name: "serve-upload", title: "a durable upload with curl", data: []dataset{served1GB}, setup: serveUpload},
		{name: "serve-download", title: "a download with curl", data: []dataset{served1GB}, setup: serveDownload},
		serveWorkers("serve-workers", "", 0),
		serveWorkers("serve-workers-512mb", ", the server limited to 512 MB", 512*mB),
		serveWorkers("serve-workers-2gb", ", the server limited to 2 GB", 2*gB),
		{name: "serve-clients", title: "64 clients upload, then download", data: []dataset{served64}, steps: true, setup: serveClients},
		{name: "serve-insert", title: "1 KB inserted, synced to a store", data: []dataset{served300MB}, maxRounds: 1, setup: serveInsert},
		{name: "serve-sync", title: "small files to a store and back", data: []dataset{served20k}, steps: true, manyFiles: true, setup: serveSync},
		{name: "serve-million", title: "a page of a folder, as a store fills", steps: true, long: true, setup: serveMillion},
	}
}

// putting measures an upload of the big file to the server that start returns.
func putting(e *env, start func(t *trial) (*fileServer, error)) func(*trial) error {
	file, n := filepath.Join(e.path(served1GB), bigName(0)), 0
	return func(t *trial) error {
		s, err := start(t)
		if err != nil {
			return err
		}
		n++
		url := s.url(fmt.Sprint("big-", n))
		if err := t.measureServed(s, curl("-T", file, url)); err != nil {
			return err
		}
		return t.expectServed(url, file)
	}
}

func serveUpload(e *env) ([]contender, error) {
	filer := sync.OnceValues(e.startFiler)
	return []contender{
		{name: "treehaul serve", run: putting(e, func(t *trial) (*fileServer, error) { return t.startStore(0) })},
		{name: "dd conv=fsync", needs: "dd", speedup: 0.5, run: func(t *trial) error {
			return t.measure(program("dd", "bs=1M", "conv=fsync", "if="+filepath.Join(e.path(served1GB), bigName(0)), "of="+t.join("plain")))
		}},
		{name: "weed filer, fsync", needs: "weed", speedup: 1, run: putting(e, func(*trial) (*fileServer, error) { return filer() })},
	}, nil
}

func serveDownload(e *env) ([]contender, error) {
	file := filepath.Join(e.path(served1GB), bigName(0))
	getting := func(start func() (*fileServer, error)) func(*trial) error {
		filled := sync.OnceValues(func() (*fileServer, error) {
			s, err := start()
			if err != nil {
				return nil, err
			}
			return s, e.prepare(curl("-T", file, s.url("big")))
		})
		return func(t *trial) error {
			s, err := filled()
			if err == nil {
				err = t.expectServed(s.url("big"), file) // which also warms the page cache
			}
			if err != nil {
				return err
			}
			return t.measureServed(s, curl("-o", os.DevNull, s.url("big")))
		}
	}
	return []contender{
		{name: "treehaul serve", run: getting(func() (*fileServer, error) { return e.startStore(0) })},
		{name: "weed filer", needs: "weed", speedup: 1, run: getting(e.startFiler)},
	}, nil
}

func serveWorkers(name, title string, memoryLimit int64) benchCase {
	return benchCase{name: name, title: "a durable upload by workers" + title, data: []dataset{served1GB}, setup: func(e *env) (all []contender, _ error) {
		for _, workers := range []string{"4", "1", "2", "6"} {
			all = append(all, contender{name: "treehaul serve -j " + workers, run: putting(e, func(t *trial) (*fileServer, error) {
				return t.startStore(memoryLimit, "--workers", workers)
			})})
		}
		return append(all, contender{name: "sequential fixed chunks", run: putting(e, func(t *trial) (*fileServer, error) {
			server := httptest.NewServer(&sequentialWriter{dir: t.dir})
			t.cleanup(func() error { server.Close(); return nil })
			return &fileServer{root: server.URL + "/"}, nil
		})}), nil
	}}
}

func serveClients(e *env) ([]contender, error) {
	s, err := e.startStore(0, "--memory", "64MiB")
	src, most := e.path(served64), []limit{{serverMemory, 200 * mB}}
	all := curl("--parallel", "--parallel-immediate", "--parallel-max", "64")
	return []contender{
		{name: "treehaul serve, up", limits: most, run: func(t *trial) error {
			return t.measureServed(s, all.on("-T", filepath.Join(src, "big-[0-63].bin"), s.root))
		}},
		{name: "treehaul serve, down", limits: most, run: func(t *trial) error {
			if err := t.measureServed(s, all.on("--create-dirs", "-o", t.join("copy/big-#1.bin"), s.url("big-[0-63].bin"))); err != nil {
				return err
			}
			return sameContent(src, t.join("copy"))
		}},
	}, err
}

func (e *env) storeSync(src, dst string) command {
	return e.treehaul("sync", src, dst).with("TREEHAUL_TOKEN="+storeToken, e.sharedHome())
}

func serveInsert(e *env) ([]contender, error) {
	return []contender{{name: "treehaul sync", limits: []limit{{bytesSent, 5 * mB}}, run: func(t *trial) error {
		src, err := t.stage(served300MB)
		if err != nil {
			return err
		}
		s, err := t.startStore(0)
		if err != nil {
			return err
		}
		wire, err := proxy.Start(strings.TrimSuffix(s.root, "/files/"), proxy.Options{})
		if err != nil {
			return err
		}
		defer wire.Close()
		if err := t.prepare(e.storeSync(src, s.url("tree"))); err != nil {
			return err
		}
		if err := edit(insertKB).apply(src); err != nil {
			return err
		}
		if err := t.measureServed(s, e.storeSync(src, wire.URL+"/files/tree")); err != nil {
			return err
		}
		t.record(bytesSent, wire.Stats().BytesUp)
		return t.expectServed(s.url("tree/"+bigName(0)), filepath.Join(src, bigName(0)))
	}}}, nil
}

func serveSync(e *env) ([]contender, error) {
	s, err := e.startStore(0)
	src := e.path(served20k)
	up := func(t *trial) error { return t.measureServed(s, e.storeSync(src, s.url("tree"))) }
	return []contender{
		{name: "treehaul sync to a store", run: up},
		{name: "treehaul sync to a store, again", run: up},
		{name: "treehaul sync from a store", run: func(t *trial) error {
			if err := t.measureServed(s, e.storeSync(s.url("tree"), t.join("copy"))); err != nil {
				return err
			}
			return sameFiles(src, t.join("copy"))
		}},
	}, err
}

// serveMillion lists one folder that holds every file, the worst case for a page.
func serveMillion(e *env) ([]contender, error) {
	s, err := e.startStore(0)
	var stored int64
	listing := func(files int64) func(*trial) error {
		return func(t *trial) error {
			total := scaled(files, e.opts.scale)
			if err := e.fill(s, stored, total); err != nil {
				return err
			}
			stored = total
			if err := t.measureServed(s, curl("-o", t.join("page"), "-w", "%{time_total}s", s.url("all/"))); err != nil {
				return err
			}
			out, _ := t.output()
			took, err := time.ParseDuration(string(out))
			t.record(replyTime, int64(took))
			var page struct{ Entries []struct{ Name string } }
			if text, _ := os.ReadFile(t.join("page")); json.Unmarshal(text, &page) != nil || int64(len(page.Entries)) != min(total, 1000) {
				return fmt.Errorf("the page has %d entries", len(page.Entries))
			}
			return err
		}
	}
	limits := []limit{{replyTime, int64(50 * time.Millisecond)}, {serverMemory, 200 * mB}}
	return []contender{
		{name: "treehaul serve, 100,000 files", limits: limits, run: listing(100_000)},
		{name: "treehaul serve, 1,000,000 files", limits: limits, run: listing(1_000_000)},
	}, err
}

// fill posts one form of numbered files, each with content of its own.
func (e *env) fill(s *fileServer, from, to int64) error {
	body, feed := io.Pipe()
	form := multipart.NewWriter(feed)
	go func() {
		for n := from; n < to; n++ {
			part, err := form.CreateFormFile("file", fmt.Sprintf("file-%07d", n))
			if err != nil {
				return // the request has failed
			}
			fmt.Fprint(part, "content ", n)
		}
		_ = feed.CloseWithError(form.Close())
	}()
	return e.request(http.MethodPost, s.url("all/"), form.FormDataContentType(), body, func(io.Reader) error { return nil })
}
