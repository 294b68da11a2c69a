package service

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
)

const (
	postgresUser = "treehaul"
	nobody       = 65534
)

// Postgres is a running PostgreSQL server.
type Postgres struct {
	*Process
	Addr string
	spec Spec
}

// FindPostgres returns the path of the server, which Debian keeps off PATH.
func FindPostgres() (string, error) {
	if paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres"); len(paths) > 0 {
		return paths[len(paths)-1], nil
	}
	return Find("postgres")
}

// StartPostgres runs a new server in dir, whose parents every user must be able
// to enter: PostgreSQL refuses to run as root. Each setting is NAME=VALUE.
func StartPostgres(ctx context.Context, dir string, settings ...string) (*Postgres, error) {
	program, err := FindPostgres()
	if err != nil {
		return nil, err
	}
	ports, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return nil, err
		}
	}
	initdb := exec.CommandContext(ctx, filepath.Join(filepath.Dir(program), "initdb"),
		"--pgdata=data", "--username="+postgresUser, "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
	initdb.Dir = dir
	dropRoot(initdb)
	if output, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, output)
	}
	p := &Postgres{Addr: Addr(ports[0])}
	p.spec = Spec{
		Program: program, Dir: dir, Unprivileged: true,
		Args:  []string{"-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(ports[0]), "-k", "", "-c", "max_connections=300"},
		Ready: func(ctx context.Context) error { return p.exec(ctx, "SELECT 1") },
		// It ends its children and frees its shared memory, but like a crash makes no checkpoint.
		StopSignal: syscall.SIGQUIT,
	}
	for _, setting := range settings {
		p.spec.Args = append(p.spec.Args, "-c", setting)
	}
	return p, p.Resume(ctx)
}

// Resume starts the server again after Stop, on the same port and data.
func (p *Postgres) Resume(ctx context.Context) (err error) {
	p.Process, err = Start(ctx, p.spec)
	return err
}

// Close stops the server, if it runs.
func (p *Postgres) Close() {
	if p != nil && p.Process != nil {
		p.Stop()
	}
}

// URL returns the location of a database.
func (p *Postgres) URL(database string) string {
	return "postgres://" + postgresUser + "@" + p.Addr + "/" + database + "?sslmode=disable"
}

// CreateDatabase makes an empty database and returns its URL.
func (p *Postgres) CreateDatabase(ctx context.Context, name string) (string, error) {
	return p.URL(name), p.exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize())
}

func (p *Postgres) exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, p.URL("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
