package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// stopGrace is how long a scan has to wind down before it counts as stuck.
const stopGrace = time.Second

var errStuck = errors.New("the storage does not answer")

// scanOrAbandon is scan, except that it returns when ctx ends even if a system call does not.
func (r *run) scanOrAbandon(ctx context.Context) (Result, error) {
	key := strings.Join(r.paths, "\x00")
	if _, stuck := r.scanner.stuck.Load(key); stuck {
		return Result{Partial: true}, fmt.Errorf("%w: an earlier scan is still waiting for it", errStuck)
	}
	var g gate
	g.guard(&r.opts)
	var result Result
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = r.scan(ctx)
	}()
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
	}
	select {
	case <-done:
		return result, err
	case <-time.After(stopGrace):
	}
	g.shut()
	r.scanner.stuck.Store(key, nil)
	go func() {
		<-done
		r.scanner.stuck.Delete(key)
	}()
	return Result{Partial: true}, fmt.Errorf("%w: %w", errStuck, context.Cause(ctx))
}

// gate stands between a scan and its caller's writers and callbacks.
type gate struct {
	mu     sync.RWMutex
	closed bool
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

func (g *gate) pass(call func() error) error {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if g.closed {
		return errStuck
	}
	return call()
}

func (g *gate) guard(opts *Options) {
	own := *opts
	if own.Snapshot != nil {
		opts.Snapshot = gatedWriter{g, own.Snapshot}
	}
	if own.HTML != nil {
		opts.HTML = gatedWriter{g, own.HTML}
	}
	if own.OnEntry != nil {
		opts.OnEntry = func(e Entry) error { return g.pass(func() error { return own.OnEntry(e) }) }
	}
	if own.OnProgress != nil {
		opts.OnProgress = func(p Progress) { _ = g.pass(func() error { own.OnProgress(p); return nil }) }
	}
	if own.OnNote != nil {
		opts.OnNote = func(text string) { _ = g.pass(func() error { own.OnNote(text); return nil }) }
	}
}

type gatedWriter struct {
	gate *gate
	to   io.Writer
}

func (w gatedWriter) Write(data []byte) (n int, err error) {
	err = w.gate.pass(func() (err error) {
		n, err = w.to.Write(data)
		return err
	})
	return n, err
}
