package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/treehaul/treehaul/internal/show"
	"github.com/treehaul/treehaul/internal/store"
)

type storeBackupJSON struct {
	store.Backup
	storeErrors
}

func storeBackupCommand(c *console) *cobra.Command {
	var list bool
	cmd := &cobra.Command{Use: "backup", Short: "Save a copy of the database beside the blobs; safe while nodes serve"}
	cmd.Flags().BoolVar(&list, "list", false, "list the backups instead")
	return c.onStore(cmd, func(ctx context.Context, s *store.Store, _ []string) error {
		if list {
			return c.listBackups(ctx, s)
		}
		backup, err := s.Backup(ctx)
		if err == nil {
			c.conclude(storeBackupJSON{backup, noStoreErrors()}, "saved backup %s, %s", backup.Name, show.Bytes(backup.Size))
		}
		return err
	})
}

func (c *console) listBackups(ctx context.Context, s *store.Store) error {
	all, err := s.Backups(ctx)
	if err != nil {
		return err
	}
	if c.json {
		c.printJSON(struct {
			Backups []store.Backup `json:"backups"`
			storeErrors
		}{append([]store.Backup{}, all...), noStoreErrors()})
		return nil
	}
	for _, backup := range all {
		c.printf("%s  %s\n", backup.Name, show.Bytes(backup.Size))
	}
	return nil
}

func storeRestoreCommand(c *console) *cobra.Command {
	var opts store.Options
	var force bool
	cmd := &cobra.Command{
		Use:   "restore [BACKUP]",
		Short: "Fill the database from a backup, by default the newest",
		Long: `Fill the database from a backup, by default the newest. Stop every node first.
The database may be new, and SQLite or PostgreSQL whichever it was before.
gc is paused afterwards, until 'treehaul store check' passes.`,
		Args: needArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			backup, err := store.RestoreDatabase(cmd.Context(), opts, append(args, "")[0], force)
			if err == nil {
				c.conclude(storeBackupJSON{backup, noStoreErrors()}, "restored backup %s; now run 'treehaul store check'", backup.Name)
			}
			return err
		},
	}
	addStoreFlags(cmd, &opts)
	c.addFlags(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "replace a database that is in use, after backing it up")
	return cmd
}
