package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treehaul/treehaul/internal/bucket"
	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/inventory"
	"github.com/treehaul/treehaul/internal/show"
	"github.com/treehaul/treehaul/internal/textfile"
)

// inventoryCLI is what the subcommands of inventory share.
type inventoryCLI struct {
	*console
	db  string
	csv bool
}

func inventoryCommand(c *console) *cobra.Command {
	i := &inventoryCLI{console: c}
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "Keep thousands of directories scanned, on one machine or many",
		Example: `  treehaul inventory add --children /srv/users --every 1h
  treehaul inventory work --once
  treehaul inventory report --quota 50G`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVar(&i.db, "db", "", "SQLite `FILE` or postgres:// URL (default: treehaul/inventory.db in your configuration directory)")
	cmd.AddCommand(i.add(), i.remove(), i.list(), i.rescan(), i.work(), i.status(), i.report(), i.history())
	return cmd
}

// with runs use on the database, which only with create may be new.
func (i *inventoryCLI) with(cmd *cobra.Command, create bool, use func(context.Context, *inventory.Inventory) error) error {
	location := i.db
	if location == "" {
		dir, err := os.UserConfigDir()
		if err != nil || cmd.Flags().Changed("db") {
			return fault.Refusef("--db needs a SQLite file or a postgres:// URL")
		}
		location = filepath.Join(dir, "treehaul", "inventory.db")
	}
	inv, err := inventory.Open(cmd.Context(), location, create)
	if errors.Is(err, os.ErrNotExist) && !create {
		return fmt.Errorf("%w; 'treehaul inventory add' makes it", err)
	}
	if err != nil {
		return err
	}
	return errors.Join(use(cmd.Context(), inv), inv.Close())
}

// tell prints the count that is a command's whole result.
func (i *inventoryCLI) tell(field string, roots int64, format string) {
	if i.json {
		i.printJSON(map[string]any{field: roots, "errors": jsonErrors(nil, nil)})
	} else if !i.quiet {
		i.printf(format+"\n", show.Count(roots, "root", "roots"))
	}
}

func (i *inventoryCLI) add() *cobra.Command {
	opts := inventory.AddOptions{OnNote: i.note}
	var from string
	cmd := &cobra.Command{
		Use:   "add PATH...",
		Short: "Track directories or s3:// prefixes",
		Long: `Track each PATH as a root, or with --children each of its subdirectories, as they
come and go. Adding a root again changes only its interval.`,
		Args: needArgs(0, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := pathsFrom(cmd, args, from)
			if err != nil {
				return err
			}
			return i.with(cmd, true, func(ctx context.Context, inv *inventory.Inventory) error {
				added, err := inv.Add(ctx, paths, opts)
				if err == nil {
					if !opts.Children {
						i.noteMissing(paths)
					}
					i.tell("added", added, "added %s")
				}
				return err
			})
		},
	}
	i.addFlags(cmd)
	addFromFlag(cmd, &from)
	addEndpointFlag(cmd, &opts.Endpoint)
	cmd.Flags().BoolVar(&opts.Children, "children", false, "track each subdirectory of PATH instead of PATH")
	cmd.Flags().Var((*intervalValue)(&opts.Every), "every", "scan once in `TIME`, such as 30m, 6h or 7d (default 1h)")
	return cmd
}

// noteMissing catches a typing mistake, but is no error: only the workers need to see a root.
func (i *inventoryCLI) noteMissing(paths []string) {
	var missing []string
	for _, path := range paths {
		if bucket.IsURL(path) {
			continue
		}
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			missing = append(missing, path)
		}
	}
	switch len(missing) {
	case 0:
	case 1:
		i.note(missing[0] + " is not a directory on this machine")
	default:
		i.note(fmt.Sprintf("%s and %s more are not directories on this machine", missing[0], show.Number(int64(len(missing)-1))))
	}
}

func (i *inventoryCLI) remove() *cobra.Command {
	var from string
	var children bool
	cmd := &cobra.Command{
		Use:   "remove PATH...",
		Short: "Stop tracking roots, and forget their scans",
		Args:  needArgs(0, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := pathsFrom(cmd, args, from)
			if err != nil {
				return err
			}
			return i.with(cmd, false, func(ctx context.Context, inv *inventory.Inventory) error {
				removed, err := inv.Remove(ctx, paths, children)
				if err == nil {
					i.tell("removed", removed, "removed %s")
				}
				return err
			})
		},
	}
	i.addFlags(cmd)
	addFromFlag(cmd, &from)
	cmd.Flags().BoolVar(&children, "children", false, "undo add --children, where PATH is also a root itself")
	return cmd
}

func (i *inventoryCLI) rescan() *cobra.Command {
	var acceptEmpty bool
	cmd := &cobra.Command{
		Use:   "rescan ROOT...",
		Short: "Have roots scanned before all others",
		Long: `Put each ROOT at the head of the queue. One that is being scanned is scanned
again afterwards. A directory that was added with --children stands for all of them.`,
		Args: needArgs(1, -1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return i.with(cmd, false, func(ctx context.Context, inv *inventory.Inventory) error {
				asked, err := inv.Rescan(ctx, paths, acceptEmpty)
				if err == nil {
					i.tell("queued", asked, "queued %s")
				}
				return err
			})
		},
	}
	i.addFlags(cmd)
	cmd.Flags().BoolVar(&acceptEmpty, "accept-empty", false, "clear the flag of a root that was emptied on purpose")
	return cmd
}

func addFromFlag(cmd *cobra.Command, from *string) {
	cmd.Flags().StringVar(from, "from", "", "read more paths from `FILE`, one a line; - is stdin")
}

// pathsFrom returns args and the lines of the file from, if that is named.
func pathsFrom(cmd *cobra.Command, args []string, from string) ([]string, error) {
	var text string
	var err error
	switch from {
	case "":
		if len(args) == 0 {
			return nil, fault.Refusef("name a PATH, or a file of them with --from")
		}
	case "-":
		var data []byte
		if data, err = io.ReadAll(cmd.InOrStdin()); err == nil {
			text, err = textfile.Decode(data)
		}
	default:
		text, err = textfile.Read(from)
	}
	if err != nil {
		return nil, fault.Refusef("--from %s: %w", from, fault.Cause(err))
	}
	for line := range strings.SplitSeq(text, "\n") {
		path := strings.TrimSpace(line)
		if path == "" || path[0] == '#' {
			continue
		}
		// Spaces round a name are a slip, unless a directory really has them.
		if path != line {
			if _, err := os.Lstat(line); err == nil {
				path = line
			}
		}
		args = append(args, path)
	}
	return args, nil
}

// intervalValue is a flag for a time of a second or more: as Go spells it, or in days or weeks.
type intervalValue time.Duration

func (v *intervalValue) Type() string { return "duration" }

func (v *intervalValue) String() string {
	if *v == 0 {
		return ""
	}
	return showInterval(time.Duration(*v))
}

func (v *intervalValue) Set(text string) error {
	text = strings.TrimSpace(text)
	d, err := time.ParseDuration(text)
	if now := time.Now(); err != nil && !strings.Contains(text, "-") {
		var then time.Time
		then, err = parseMoment(text, now)
		d = now.Sub(then)
	}
	if err != nil || d < time.Second {
		return errors.New("want a time of a second or more, such as 90s, 30m, 6h or 7d")
	}
	*v = intervalValue(d)
	return nil
}

// showInterval spells d to the second, without the zeros of "1h0m0s".
func showInterval(d time.Duration) string {
	const day = 24 * time.Hour
	if d = d.Round(time.Second); d >= 3*day || d > 0 && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
