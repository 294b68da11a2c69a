package database

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/treehaul/treehaul/internal/fault"
)

// Migrate applies the migrations that table does not list yet, in one
// transaction. migrations[0] is version 1, and each is a script in db's dialect.
// Any number of processes may call it at once. A newer schema is refused.
func (db *DB) Migrate(ctx context.Context, table string, migrations []string) error {
	// An up-to-date database needs no write, which a full disk or a read-only user could not make.
	if version, err := versionIn(ctx, db.Read, table); err == nil && version >= len(migrations) {
		return db.refuseNewer(version, len(migrations))
	}
	return db.Transact(ctx, func(tx *sql.Tx) error {
		if db.Postgres() {
			if _, err := tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock(hashtext($1))", table); err != nil {
				return err
			}
		}
		if _, err := tx.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+table+" (version INTEGER PRIMARY KEY)"); err != nil {
			return fmt.Errorf("cannot set up %s: %w", db.Name, err)
		}
		version, err := versionIn(ctx, tx, table)
		if err != nil {
			return err
		}
		for ; version < len(migrations); version++ {
			if _, err := tx.ExecContext(ctx, migrations[version]); err != nil {
				return fmt.Errorf("cannot migrate %s to version %d: %w", db.Name, version+1, err)
			}
			if _, err := tx.ExecContext(ctx, "INSERT INTO "+table+" (version) VALUES ($1)", version+1); err != nil {
				return err
			}
		}
		return db.refuseNewer(version, len(migrations))
	})
}

type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func versionIn(ctx context.Context, q rowQuerier, table string) (version int, err error) {
	err = q.QueryRowContext(ctx, "SELECT COALESCE(MAX(version), 0) FROM "+table).Scan(&version)
	return version, err
}

func (db *DB) refuseNewer(version, known int) error {
	if version > known {
		return fault.Refusef("%s has schema version %d, but this treehaul knows only up to %d; upgrade treehaul", db.Name, version, known)
	}
	return nil
}
