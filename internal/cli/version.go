package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by make, from git.
var version string

func addVersion(root *cobra.Command) {
	name := version
	if info, ok := debug.ReadBuildInfo(); ok {
		name = cmp.Or(name, info.Main.Version)
	}
	root.Version = fmt.Sprintf("%s (%s, %s/%s)", name, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	// Cobra's own flag would take -v, which is --verbose everywhere else.
	root.Flags().Bool("version", false, "print the version")
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Example: "  treehaul version", Hidden: true, Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { cmd.Println(root.Name(), root.Version) },
	})
}
