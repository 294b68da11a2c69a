package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/treehaul/treehaul/internal/cli"
)

const docDir = "share/doc/treehaul/"

// manualFiles returns the docs, the man pages and the shells' completions.
func manualFiles(r release) (files, error) {
	content, root := files{}, cli.Commands()
	pages, err := filepath.Glob("docs/*")
	for _, path := range append(pages, "README.md", "LICENSE") {
		var readErr error
		content[docDir+filepath.ToSlash(path)], readErr = os.ReadFile(path)
		err = errors.Join(err, readErr)
	}
	return content, errors.Join(err,
		content.add("share/bash-completion/completions/treehaul", func(w io.Writer) error { return root.GenBashCompletionV2(w, true) }),
		content.add("share/zsh/site-functions/_treehaul", root.GenZshCompletion),
		content.add("share/fish/vendor_completions.d/treehaul.fish", func(w io.Writer) error { return root.GenFishCompletion(w, true) }),
		content.add("share/powershell/treehaul.ps1", root.GenPowerShellCompletionWithDesc),
		content.addManPages(root, r),
	)
}

func (f files) add(name string, write func(io.Writer) error) error {
	var text bytes.Buffer
	err := write(&text)
	f[name] = text.Bytes()
	return err
}

// asText keeps cobra, which reads help as Markdown, from taking its characters for markup.
var asText = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`)

func (f files) addManPages(cmd *cobra.Command, r release) error {
	cmd.DisableAutoGenTag, cmd.Long = true, asText.Replace(cmd.Long)
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = asText.Replace(flag.Usage) })
	header := doc.GenManHeader{Section: "1", Date: &r.date, Source: "treehaul " + r.version, Manual: "treehaul manual"}
	name := "share/man/man1/" + strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ".1"
	err := f.add(name, func(w io.Writer) error { return doc.GenMan(cmd, &header, w) })
	for _, below := range cmd.Commands() {
		if below.IsAvailableCommand() {
			err = errors.Join(err, f.addManPages(below, r))
		}
	}
	return err
}
