package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/inventory"
)

// reader makes a subcommand that prints what the database holds.
func (i *inventoryCLI) reader(use, short, example string, args int, run func(context.Context, *inventory.Inventory, []string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Example: "  treehaul inventory " + example, Args: needArgs(args, args),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := i.chooseFormat(cmd.Flags()); err != nil {
				return err
			}
			return i.with(cmd, false, func(ctx context.Context, inv *inventory.Inventory) error { return run(ctx, inv, args) })
		},
	}
	i.addFormatFlags(cmd)
	return cmd
}

// addFormatFlags gives cmd --json, and --format as scan has it.
func (i *inventoryCLI) addFormatFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&i.json, "json", false, "print the result as one JSON object")
	flags.BoolVar(&i.csv, "csv", false, "print the result as CSV")
	flags.Var(oneOf(&i.format, "text", "json", "csv"), "format", "print the result as `FORMAT`: text, json or csv")
}

// chooseFormat lets a flag that was typed beat one from a variable.
func (i *inventoryCLI) chooseFormat(flags *pflag.FlagSet) error {
	asked := map[string]string{"format": i.format}
	if i.json {
		asked["json"] = "json"
	}
	if i.csv {
		asked["csv"] = "csv"
	}
	var chosen string
	for _, name := range []string{"json", "csv", "format"} {
		if format := asked[name]; format != "" && typed(flags, name) {
			if chosen != "" && chosen != format {
				return fault.Refusef("give only one of --json, --csv and --format")
			}
			chosen = format
		}
	}
	chosen = cmp.Or(chosen, asked["json"], asked["csv"], asked["format"])
	i.json, i.csv = chosen == "json", chosen == "csv"
	return nil
}

// printRows prints rows as CSV, or object as JSON, if one was asked for, and reports whether it did.
func printRows[Row, Object any](i *inventoryCLI, rows []Row, object Object) bool {
	if i.json {
		i.printJSON(object)
	} else if i.csv {
		printCSV(i.console, rows)
	}
	return i.json || i.csv
}
