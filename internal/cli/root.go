// Package cli is the command line. Each command has a file that holds its
// flags, one library call and the rendering of the result.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/treehaul/treehaul/internal/fault"
)

// Exit statuses.
const (
	exitFailed      = 1
	exitRefused     = 2
	exitInterrupted = 130
)

func commands(c *console) []*cobra.Command {
	return []*cobra.Command{
		syncCommand(c),
		copyCommand(c),
		verifyCommand(c),
		serveCommand(c),
		storeCommand(c),
		imageCommand(c),
		scanCommand(c),
		inventoryCommand(c),
		dupesCommand(c),
		deployCommand(c),
		shipCommand(c),
		tuneCommand(c),
	}
}

// Main runs a command line and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal winds the run down; a second one ends it at once.
	context.AfterFunc(ctx, stop)

	c := newConsole(stdout, stderr)
	root := newRoot(c)
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !c.started {
		err = fault.Refusef("%w; see '%s --help'", err, command.CommandPath())
	}
	if err != nil && ctx.Err() != nil {
		err = errInterrupted
	}
	if writeErr := c.finish(err); err == nil {
		err = writeErr
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	case errors.Is(err, fault.ErrRefused):
		return exitRefused
	}
	return exitFailed
}

var errInterrupted = errors.New("interrupted")

func newRoot(c *console) *cobra.Command {
	root := &cobra.Command{
		Use:           "treehaul",
		Short:         "Sync, copy and inspect big file trees, fast and without losing a file",
		Example:       "  treehaul sync ./build s3://releases/v1.4",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := applyEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			c.start()
			return nil
		},
	}
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	root.AddCommand(commands(c)...)
	return root
}

var errEmptyArgument = errors.New("an argument is empty (an unset variable?)")

// needArgs accepts from least to most arguments; a negative most has no limit.
func needArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("usage: %s %s", cmd.Parent().CommandPath(), cmd.Use)
		}
		for _, arg := range args {
			if arg == "" {
				return errEmptyArgument
			}
		}
		return nil
	}
}
