package testkit

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit/service"
)

var sharedPostgres struct {
	once      sync.Once
	server    *service.Postgres
	err       error
	databases atomic.Int64
}

// NeedPostgres skips the test if PostgreSQL is not installed.
func NeedPostgres(t testing.TB) {
	t.Helper()
	if _, err := service.FindPostgres(); err != nil {
		Skip(t, "PostgreSQL is not installed")
	}
}

// NewDatabase returns the URL of an empty database on a PostgreSQL server that
// the package's tests share.
func NewDatabase(t testing.TB) string {
	t.Helper()
	needMain(t)
	NeedPostgres(t)
	shared := &sharedPostgres
	shared.once.Do(func() {
		shared.server, shared.err = service.StartPostgres(context.Background(), filepath.Join(sharedDir, "postgres"), "fsync=off")
	})
	Must(t, shared.err)
	url, err := shared.server.CreateDatabase(t.Context(), fmt.Sprintf("test%d", shared.databases.Add(1)))
	Must(t, err)
	return url
}

// NewPostgres runs a server of the test's own, which it may stop and resume.
func NewPostgres(t testing.TB) *service.Postgres {
	t.Helper()
	NeedPostgres(t)
	server, err := service.StartPostgres(t.Context(), TempDir(t), "fsync=off")
	Must(t, err)
	t.Cleanup(server.Close)
	return server
}
