package database

import (
	"context"
	"database/sql"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// BulkTx is a transaction that can repeat a statement cheaply.
type BulkTx struct {
	*sql.Tx
	conn     *sql.Conn
	postgres bool
}

// ExecEach runs statement once for each list of arguments, in order. SQLite
// parses it only once, and PostgreSQL gets many in one round trip.
func (tx BulkTx) ExecEach(ctx context.Context, statement string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	if tx.postgres {
		return tx.conn.Raw(func(conn any) error { return pipeline(ctx, conn.(*stdlib.Conn).Conn(), statement, rows) })
	}
	prepared, err := tx.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	defer prepared.Close()
	// The driver would start a goroutine a row to watch ctx, whose end closes the transaction anyway.
	ctx = context.WithoutCancel(ctx)
	for _, args := range rows {
		if _, err := prepared.ExecContext(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

func pipeline(ctx context.Context, conn *pgx.Conn, statement string, rows [][]any) error {
	for chunk := range slices.Chunk(rows, 2000) {
		var batch pgx.Batch
		for _, args := range chunk {
			batch.Queue(statement, args...)
		}
		if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
	}
	return nil
}
