package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/treehaul/treehaul/internal/store"
)

// Schedule says how often a store is looked after. A zero interval means never.
type Schedule struct {
	GCEvery, BackupEvery time.Duration
	// Keep is how long versions and trash stay.
	Keep        time.Duration
	KeepBackups int
}

// Serve answers requests until ctx is done, and then gives those under way a
// while to finish. With a config, it speaks TLS.
func (s *Server) Serve(ctx context.Context, listener net.Listener, config *tls.Config, schedule Schedule, drain time.Duration) error {
	ctx, stop := context.WithCancel(ctx)
	var chores sync.WaitGroup
	var requests sync.RWMutex
	defer chores.Wait()
	defer stop()
	chores.Go(func() { s.maintain(ctx, schedule) })
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.RLock()
			defer requests.RUnlock()
			s.ServeHTTP(w, r)
		}),
		TLSConfig: config, ErrorLog: slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: s.opts.IdleTimeout, IdleTimeout: 2 * s.opts.IdleTimeout, MaxHeaderBytes: 32 << 10,
	}
	failed := make(chan error, 1)
	go func() {
		if config != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.opts.Log.Info("stopping")
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer cancel()
	if server.Shutdown(patience) != nil {
		s.opts.Log.Warn("ending the requests that are still under way")
		_ = server.Close() // its error is the listener's, which is closed already
	}
	// They still have to save or drop what they received before the store closes.
	requests.Lock()
	defer requests.Unlock()
	return nil
}

// maintain does the chores that are due. The database says when each last ran,
// so restarts do not put one off, and only one node does it.
func (s *Server) maintain(ctx context.Context, schedule Schedule) {
	tick := time.Minute
	for _, every := range []time.Duration{schedule.GCEvery, schedule.BackupEvery} {
		if every > 0 {
			tick = min(tick, every)
		}
	}
	for {
		gcEvery := schedule.GCEvery
		select {
		case <-ctx.Done():
			return
		case <-s.full:
			gcEvery = min(gcEvery, time.Minute)
		case <-time.After(tick):
		}
		// gc comes first, so that the backup does not hold on to what is garbage already.
		s.runChore(ctx, "gc", store.ChoreGC, gcEvery, func() error {
			report, err := s.store.GC(ctx, schedule.Keep)
			if err == nil {
				s.opts.Log.Info("gc", "bytes_freed", report.BytesFreed, "bytes_held", report.BytesHeld, "versions_expired", report.VersionsExpired)
			}
			return err
		})
		s.runChore(ctx, "backup", store.ChoreBackup, schedule.BackupEvery, func() error {
			backup, err := s.store.Backup(ctx)
			if err != nil {
				return err
			}
			s.opts.Log.Info("backup", "name", backup.Name, "bytes", backup.Size)
			if err := s.store.PruneBackups(ctx, max(schedule.KeepBackups, 1)); !errors.Is(err, store.ErrPaused) {
				return err
			}
			return nil
		})
	}
}

func (s *Server) runChore(ctx context.Context, name string, chore store.Chore, every time.Duration, do func() error) {
	if every <= 0 {
		return
	}
	due, err := s.store.Claim(ctx, chore, every)
	if due {
		err = do()
	}
	if err != nil && ctx.Err() == nil {
		s.opts.Log.Error(name+" failed", "error", err)
		s.metrics.chores.WithLabelValues(name, "failed").Inc()
	} else if due {
		s.metrics.chores.WithLabelValues(name, "done").Inc()
	}
}
