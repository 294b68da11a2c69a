package database_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/database"
	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var migrations = []string{
	"CREATE TABLE pets (name TEXT); INSERT INTO pets VALUES ('cat')",
	"ALTER TABLE pets ADD COLUMN legs INTEGER",
}

func migrate(ctx context.Context, location string, migrations []string) error {
	db, err := database.Open(ctx, location, database.Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.Migrate(ctx, "pet_versions", migrations)
}

func TestMigrationsAndTransactions(t *testing.T) {
	for name, locate := range map[string]func(testing.TB) string{
		"sqlite":   func(t testing.TB) string { return filepath.Join(t.TempDir(), "odd ?#% name", "pets.db") },
		"postgres": testkit.NewDatabase,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, location := t.Context(), locate(t)
			testkit.Must(t, budget.Each(ctx, 4, 4, func(ctx context.Context, _, _ int) error { return migrate(ctx, location, migrations[:1]) }))
			if migrate(ctx, location, append(migrations[:2:2], "NOT SQL")) == nil {
				t.Error("a broken migration passed")
			}
			testkit.Must(t, migrate(ctx, location, migrations))
			if err := migrate(ctx, location, migrations[:1]); !errors.Is(err, fault.ErrRefused) || !strings.Contains(err.Error(), "upgrade") {
				t.Errorf("a newer schema gave %v", err)
			}

			db, err := database.Open(ctx, location, database.Options{MustExist: true})
			testkit.Must(t, err)
			defer db.Close()
			for _, outcome := range []error{nil, errors.New("undo")} {
				if err := db.Transact(ctx, func(tx *sql.Tx) error {
					_, err := tx.ExecContext(ctx, "INSERT INTO pets (name, legs) VALUES ($2, $1)", 2, "hen")
					testkit.Must(t, err)
					return outcome
				}); !errors.Is(err, outcome) {
					t.Errorf("Transact gave %v, want %v", err, outcome)
				}
			}
			var pets, legs int
			testkit.Must(t, db.Read.QueryRowContext(ctx, "SELECT COUNT(*), SUM(legs) FROM pets").Scan(&pets, &legs))
			if pets != 2 || legs != 2 {
				t.Errorf("%d pets with %d legs, want 2 with 2", pets, legs)
			}
		})
	}
}

func TestErrorsKeepSecrets(t *testing.T) {
	addr := testkit.UnusedAddr(t)
	for _, location := range []string{
		"postgres://me:hunter2@" + addr + "/db",
		"postgres://" + addr + "/db?password=hunter2",
		"postgres://me:hunter2%zz@" + addr + "/db",
		"postgres://me:hunter2/x@" + addr + "/db",
		"postgres://me:hunter2@" + addr + "/db?sslmode=odd",
		"mysql://me:hunter2@" + addr + "/db",
		"host=127.0.0.1 password=hunter2",
	} {
		if _, err := database.Open(t.Context(), location, database.Options{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", location, err)
		}
	}
}

func TestMissingFileIsRefused(t *testing.T) {
	_, err := database.Open(t.Context(), filepath.Join(t.TempDir(), "typo.db"), database.Options{MustExist: true})
	if !errors.Is(err, fault.ErrRefused) {
		t.Errorf("got %v", err)
	}
}
