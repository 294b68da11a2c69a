//go:build linux

package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/treehaul/treehaul/internal/cli"
	"github.com/treehaul/treehaul/internal/testkit"
)

// An example is an indented line, or one after a prompt, that starts like a command.
var example = regexp.MustCompile(`(?m)^(?: {2,}(?:\$ )?|\$ )((?:treehaul |curl |export |auth=).*)$`)

func examplesIn(text string) (lines []string) {
	for _, match := range example.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
		lines = append(lines, match[1])
	}
	return lines
}

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"../../*.md", "../../*/*.md"} {
		paths, err := filepath.Glob(pattern)
		testkit.Must(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			testkit.Must(t, err)
			texts[path] = string(text)
		}
	}
	return texts
}

func TestExamplesInTheDocs(t *testing.T) {
	t.Parallel()
	for path, text := range pages(t) {
		// One shows a file's content; e2e/ship runs the other with a container runtime.
		if strings.HasSuffix(path, "/formats.md") || strings.Contains(path, "/examples/") {
			continue
		}
		if lines := examplesIn(text); len(lines) > 0 {
			t.Run(filepath.Base(path), func(t *testing.T) { follow(t, lines) })
		}
	}
}

func TestEveryHelpHasExamplesThatRun(t *testing.T) {
	t.Parallel()
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		t.Run(cmd.CommandPath(), func(t *testing.T) {
			lines := examplesIn(cmd.Example)
			if !strings.Contains(strings.Join(lines, "\n"), cmd.CommandPath()) {
				t.Fatal("its help has no example of it")
			}
			follow(t, lines)
		})
		for _, below := range cmd.Commands() {
			visit(below)
		}
	}
	visit(cli.Commands())
}

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notSlug = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	all := pages(t)
	for path, text := range all {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := filepath.Join(filepath.Dir(path), match[1]), match[2]
			if match[1] == "" {
				target = path
			}
			_, err := os.Stat(target)
			found := anchor == ""
			for _, title := range heading.FindAllStringSubmatch(all[target], -1) {
				found = found || anchor == strings.ReplaceAll(notSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
			}
			if err != nil || !found {
				t.Errorf("%s: %s leads nowhere", path, match[0])
			}
		}
	}
}
