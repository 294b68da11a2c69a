package cli

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/show"
	"github.com/treehaul/treehaul/internal/store"
)

func storeCommand(c *console) *cobra.Command {
	return storeGroup("store", "Administer the store that 'serve' runs, whether it is running or not",
		storeCheckCommand(c), storeGCCommand(c), storeBackupCommand(c), storeRestoreCommand(c), storeExportCommand(c),
		storeGroup("token", "Make, list and revoke tokens", tokenCreateCommand(c), tokenListCommand(c), tokenRevokeCommand(c)))
}

// storeGroup is a command that only has others, and fails on a misspelt one.
func storeGroup(name, short string, below ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(below...)
	return cmd
}

func addStoreFlags(cmd *cobra.Command, opts *store.Options) {
	flags := cmd.Flags()
	flags.StringVar(&opts.Dir, "data", "", "`DIR` that holds the store")
	flags.StringVar(&opts.Blobs, "blobs", "", "keep the content in this directory or s3://BUCKET/PREFIX (default DIR/blobs)")
	flags.StringVar(&opts.Database, "db", "", "keep the records in this SQLite file or postgres:// URL (default DIR/store.db)")
	addEndpointFlag(cmd, &opts.Endpoint)
}

// onStore makes cmd open an existing store and call run.
func (c *console) onStore(cmd *cobra.Command, run func(ctx context.Context, s *store.Store, args []string) error) *cobra.Command {
	var opts store.Options
	addStoreFlags(cmd, &opts)
	c.addFlags(cmd)
	if cmd.Args == nil {
		cmd.Args = needArgs(0, 0)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := store.Open(cmd.Context(), opts)
		if err != nil {
			return err
		}
		defer s.Close()
		return run(cmd.Context(), s, args)
	}
	return cmd
}

// storeErrors is the field that every JSON result has.
type storeErrors struct {
	Errors []jsonError `json:"errors"`
}

func noStoreErrors() storeErrors { return storeErrors{[]jsonError{}} }

// conclude prints a command's result as JSON or as its summary line.
func (c *console) conclude(object any, format string, args ...any) {
	if c.json {
		c.printJSON(object)
	} else if !c.quiet {
		c.printf(format+"\n", args...)
	}
}

func storeCheckCommand(c *console) *cobra.Command {
	var deep bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Name the damaged files, which uploading them again heals",
	}
	cmd.Flags().BoolVar(&deep, "deep", false, "read every chunk, instead of only looking for its pack")
	return c.onStore(cmd, func(ctx context.Context, s *store.Store, _ []string) error {
		report, err := s.Check(ctx, deep)
		if err != nil {
			return err
		}
		type versionJSON struct {
			jsonPath
			ID int64 `json:"id"`
		}
		versions := []versionJSON{}
		for _, v := range report.DamagedVersions {
			versions = append(versions, versionJSON{pathJSON(string(v.Path)), v.ID})
			c.note("version " + strconv.FormatInt(v.ID, 10) + " of " + string(v.Path) + " is damaged")
		}
		var failures []*fs.PathError
		for _, e := range report.Damaged {
			failures = append(failures, &fs.PathError{Op: "check", Path: string(e.Path), Err: errors.New("it is damaged; upload it again")})
		}
		c.printErrors(failures)
		c.conclude(struct {
			Packs           int64         `json:"packs"`
			BytesRead       int64         `json:"bytes_read"`
			DamagedVersions []versionJSON `json:"damaged_versions"`
			storeErrors
		}{report.Packs, report.BytesRead, versions, storeErrors{jsonErrors(failures, nil)}},
			"%s checked, %s read; %s", show.Count(report.Packs, "pack", "packs"), show.Bytes(report.BytesRead), show.Count(int64(len(failures)), "damaged file", "damaged files"))
		if len(failures) > 0 {
			return errReported
		}
		return nil
	})
}

func storeGCCommand(c *console) *cobra.Command {
	var keep time.Duration
	var keepBackups int
	cmd := &cobra.Command{
		Use:     "gc",
		Short:   "Free the space that nothing needs; safe while nodes serve",
		Example: "  treehaul store gc --data /srv/treehaul\n  treehaul store gc --data /srv/treehaul --keep 0 --keep-backups 0   # all that can go",
	}
	// Not serve's default: its --keep may be longer, and is not known here.
	cmd.Flags().Var((*periodValue)(&keep), "keep", "also forget versions and trash older than `PERIOD` (default: forget none)")
	cmd.Flags().Var((*countValue)(&keepBackups), "keep-backups", "first delete all but the newest `N` backups (default: delete none)")
	return c.onStore(cmd, func(ctx context.Context, s *store.Store, _ []string) error {
		if !cmd.Flags().Changed("keep") {
			keep = longestPeriod
		}
		if cmd.Flags().Changed("keep-backups") {
			if err := s.PruneBackups(ctx, keepBackups); err != nil {
				return err
			}
		}
		report, err := s.GC(ctx, keep)
		if err != nil {
			return err
		}
		if report.BytesHeld > 0 {
			c.note(show.Bytes(report.BytesHeld) + " stays for now: a backup needs it, or an interrupted upload left it in the last week")
		}
		c.conclude(struct {
			store.GCReport
			storeErrors
		}{report, noStoreErrors()}, "%s freed; %s expired", show.Bytes(report.BytesFreed), show.Count(report.VersionsExpired, "version", "versions"))
		return nil
	})
}

func storeExportCommand(c *console) *cobra.Command {
	var folder string
	cmd := &cobra.Command{Use: "export DST", Short: "Write the store's files into an empty directory", Args: needArgs(1, 1)}
	cmd.Flags().StringVar(&folder, "folder", "", "export only what is below `FOLDER`")
	return c.onStore(cmd, func(ctx context.Context, s *store.Store, args []string) error {
		path, err := store.ParsePath(folder)
		if err != nil {
			return fault.Refusef("--folder: %w", err)
		}
		report, err := s.Export(ctx, path, args[0])
		if c.printErrors(report.Errors); err != nil && !alreadyTold(err) {
			return err
		}
		c.conclude(struct {
			Files int64 `json:"files"`
			Bytes int64 `json:"bytes"`
			storeErrors
		}{report.Files, report.Bytes, storeErrors{jsonErrors(report.Errors, nil)}}, "%s exported, %s", show.Count(report.Files, "file", "files"), show.Bytes(report.Bytes))
		return err
	})
}

const (
	day           = 24 * time.Hour
	longestPeriod = 36500 * day
)

func addKeepFlag(cmd *cobra.Command, keep *time.Duration) {
	*keep = 30 * day
	cmd.Flags().Var((*periodValue)(keep), "keep", "keep versions and trash for `PERIOD`")
}

// periodValue is a flag for a duration that is not negative, and may be in days.
type periodValue time.Duration

func (v *periodValue) Type() string { return "period" }

func (v *periodValue) String() string {
	if d := time.Duration(*v); d%day != 0 {
		return d.String()
	} else if d == 0 {
		return "0"
	}
	return strconv.Itoa(int(time.Duration(*v)/day)) + "d"
}

func (v *periodValue) Set(text string) error {
	d, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 64)
		d = time.Duration(min(days, uint64(longestPeriod/day))) * day
	}
	if err != nil || d < 0 {
		return errors.New("want a period such as 90m, 12h or 30d")
	}
	*v = periodValue(min(d, longestPeriod))
	return nil
}
