package compat_test

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treehaul/treehaul/internal/cli"
)

func TestCommandsAndFlagsAreKept(t *testing.T) {
	expectListed(t, "flags", flagsBelow(cli.Commands()))
}

func flagsBelow(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	add := func(flag *pflag.Flag) {
		value := " VALUE"
		if flag.NoOptDefVal != "" {
			value = ""
		}
		lines = append(lines, cmd.CommandPath()+" --"+flag.Name+value)
		if flag.Shorthand != "" {
			lines = append(lines, cmd.CommandPath()+" -"+flag.Shorthand+" is --"+flag.Name)
		}
	}
	cmd.LocalFlags().VisitAll(add)
	if cmd.Runnable() {
		cmd.InheritedFlags().VisitAll(add)
	}
	for _, below := range cmd.Commands() {
		lines = append(lines, flagsBelow(below)...)
	}
	return lines
}
