package cli

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/treehaul/treehaul/internal/deploy"
	"github.com/treehaul/treehaul/internal/digest"
	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/filter"
	"github.com/treehaul/treehaul/internal/ship"
	"github.com/treehaul/treehaul/walk"
)

//go:embed ship_template.toml
var configTemplate string

// notInConfig are the flags that are about one run, beside commandLineOnly.
var notInConfig = []string{"json", "quiet", "verbose", "dry-run", "rehash", "init", "config", "exclude-from"}

func isConfigKey(flag *pflag.Flag) bool {
	return flag != nil && !slices.Contains(commandLineOnly, flag.Name) && !slices.Contains(notInConfig, flag.Name)
}

// findConfig looks in dir and then, as builds often wipe that, in the working directory.
func findConfig(dir string) string {
	for _, path := range []string{filepath.Join(dir, ship.ConfigFile), ship.ConfigFile} {
		if _, err := os.Lstat(path); err == nil {
			return path
		}
	}
	return ""
}

// applyConfig sets each flag that neither the command line nor a variable gave.
// Patterns add up instead, so that one more --exclude ships nothing that the file keeps out.
func applyConfig(path, dir string, flags *pflag.FlagSet, rules *walk.Filter) error {
	settings, err := ship.ReadConfig(path)
	if err != nil {
		return err
	}
	for _, s := range settings {
		if err := applySetting(s, filepath.Dir(path), flags, rules); err != nil {
			return fault.Refusef("%s: %w", s.Where, err)
		}
	}
	if rel, err := filepath.Rel(digest.Canonical(dir), digest.Canonical(path)); err == nil && filepath.IsLocal(rel) {
		rules.Exclude = append(rules.Exclude, filter.Literal(filepath.ToSlash(rel)))
	}
	return nil
}

func applySetting(s ship.Setting, from string, flags *pflag.FlagSet, rules *walk.Filter) error {
	flag := flags.Lookup(s.Key)
	switch {
	case flag == nil:
		return fmt.Errorf("unknown key %q%s", s.Key, suggestKey(s.Key, flags))
	case !isConfigKey(flag):
		return fmt.Errorf("--%s is given on the command line, not in this file", s.Key)
	case s.Key == "exclude" || s.Key == "include":
		patterns := map[string]*[]string{"exclude": &rules.Exclude, "include": &rules.Include}[s.Key]
		*patterns = slices.Concat(s.Values, *patterns)
		_, err := filter.Rules{Exclude: s.Values}.Compile()
		return err
	case s.IsList && flag.Value.Type() != "stringArray":
		return fmt.Errorf("%s takes one value, not a list", s.Key)
	case flag.Changed:
		return nil
	}
	for _, value := range s.Values {
		if s.Key == "volume" {
			value = deploy.VolumeFrom(from, value)
		} else if s.Key == "secret-file" && !filepath.IsAbs(value) {
			value = filepath.Join(from, value)
		}
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("%s: %w", s.Key, err)
		}
	}
	return nil
}

// suggestKey offers the key that shares the most with both ends of a wrong one.
func suggestKey(wrong string, flags *pflag.FlagSet) string {
	wrong = strings.ToLower(strings.ReplaceAll(wrong, "_", "-"))
	suggestion, least := "; 'treehaul ship --help' lists the keys, as flags", 3
	flags.VisitAll(func(flag *pflag.Flag) {
		a, b := wrong, flag.Name
		for a != "" && b != "" && a[0] == b[0] {
			a, b = a[1:], b[1:]
		}
		for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
			a, b = a[:len(a)-1], b[:len(b)-1]
		}
		if unlike := max(len(a), len(b)); unlike < least && len(b) < len(flag.Name) && isConfigKey(flag) {
			suggestion, least = "; did you mean "+flag.Name+"?", unlike
		}
	})
	return suggestion
}

// writeConfig writes the template, with the flags that were given filled in.
func writeConfig(path string, flags *pflag.FlagSet, rules walk.Filter) error {
	text := configTemplate
	flags.Visit(func(flag *pflag.Flag) {
		list, isList := map[string][]string{"exclude": rules.Exclude, "include": rules.Include}[flag.Name]
		if values, ok := flag.Value.(pflag.SliceValue); ok {
			list, isList = values.GetSlice(), true
		}
		// JSON's strings and lists are TOML's too.
		value, _ := json.Marshal(flag.Value.String())
		if isList {
			value, _ = json.Marshal(append([]string{}, list...))
		}
		line, sample := flag.Name+" = "+string(value)+"\n", regexp.MustCompile(`(?m)^# `+flag.Name+` = .*\n`)
		if sample.MatchString(text) {
			text = sample.ReplaceAllLiteralString(text, line)
		} else if isConfigKey(flag) {
			text += line
		}
	})
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fault.Refusef("%s exists already; edit it, or move it away", path)
	} else if err != nil {
		return fault.Refuse(err)
	}
	_, err = file.WriteString(text)
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = os.Remove(path) // half a file would block the next try
	}
	return err
}
