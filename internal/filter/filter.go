// Package filter decides which paths of a tree are taken, by patterns in
// gitignore's syntax.
package filter

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/textfile"
)

// IgnoreFile is the name of the pattern file at the root of a source.
const IgnoreFile = ".treehaulignore"

// endOfIgnoreFile is a comment that parts the file's lines from the caller's.
const endOfIgnoreFile = "# end of " + IgnoreFile + "\n"

// Rules are patterns as text. walk.Filter, which documents them, converts to it.
type Rules struct {
	Include []string
	Exclude []string
}

// ReadFile returns the lines of a pattern file, checked.
func ReadFile(path string) ([]string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fault.Refuse(err)
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if _, _, err := parse(line); err != nil {
			return nil, fault.Refusef("%s, line %d: %w", path, i+1, err)
		}
	}
	return lines, nil
}

// WithIgnoreFile puts the patterns of root's IgnoreFile, if it has one, before
// r's own, so that those win.
func (r Rules) WithIgnoreFile(root string) (Rules, error) {
	lines, err := ReadFile(filepath.Join(root, IgnoreFile))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return r, nil
	}
	return r.WithIgnoreLines(lines), err
}

// WithIgnoreLines is WithIgnoreFile for a file that has been read.
func (r Rules) WithIgnoreLines(lines []string) Rules {
	r.Exclude = slices.Concat(lines, []string{endOfIgnoreFile}, r.Exclude)
	return r
}

// Literal is the pattern that matches just the path rel.
func Literal(rel string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\t", "\\\t").Replace(rel)
}

// Compile returns the rules' filter, which is nil if they take everything.
func (r Rules) Compile() (*Filter, error) {
	include, err := parseAll(r.Include)
	if err != nil {
		return nil, err
	}
	exclude, err := parseAll(r.Exclude)
	if err != nil || len(include)+len(exclude) == 0 {
		return nil, err
	}
	return &Filter{include: include, exclude: exclude}, nil
}

func parseAll(lines []string) ([]pattern, error) {
	var patterns []pattern
	for _, line := range lines {
		if line == endOfIgnoreFile { // ship's rules reach sync with one such line already
			for i := range patterns {
				patterns[i].yields = true
			}
		}
		p, ok, err := parse(line)
		if err != nil {
			return nil, fault.Refuse(err)
		}
		if ok {
			patterns = append(patterns, p)
		}
	}
	return patterns, nil
}

// Filter is compiled rules. A nil Filter takes everything.
type Filter struct {
	include, exclude []pattern
}

// Verdict is a filter's answer for one path.
type Verdict uint8

const (
	// Taken entries are part of the tree, as is a taken directory's content
	// unless a pattern says otherwise.
	Taken Verdict = iota
	// Searched directories match no Include pattern, but their content may.
	Searched
	// Excluded entries are left out, with all that is below them.
	Excluded
)

// Root is the verdict to pass as the parent of top-level entries.
func (f *Filter) Root() Verdict {
	if f != nil && len(f.include) > 0 {
		return Searched
	}
	return Taken
}

// Decide judges path, relative to the root and with forward slashes, given the
// verdict on its directory. It does not keep path.
func (f *Filter) Decide(path string, isDir bool, parent Verdict) Verdict {
	if f == nil || parent == Excluded {
		return parent
	}
	if p := lastMatch(f.exclude, path, isDir); p != nil {
		if !p.negated {
			return Excluded
		}
		if !p.yields {
			return Taken
		}
	}
	taken := parent == Taken
	if p := lastMatch(f.include, path, isDir); p != nil {
		taken = !p.negated
	}
	switch {
	case taken:
		return Taken
	case isDir:
		return Searched
	}
	return Excluded
}

// Excludes judges path and each directory above it, for flat listings.
func (f *Filter) Excludes(path string, isDir bool) bool {
	if f == nil {
		return false
	}
	verdict := f.Root()
	for i := range len(path) {
		if path[i] == '/' {
			verdict = f.Decide(path[:i], true, verdict)
		}
	}
	return f.Decide(path, isDir, verdict) == Excluded
}

func lastMatch(patterns []pattern, path string, isDir bool) *pattern {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for i := len(patterns) - 1; i >= 0; i-- {
		if patterns[i].matches(path, name, isDir) {
			return &patterns[i]
		}
	}
	return nil
}

func badPattern(line, why string) error { return fmt.Errorf("pattern %q %s", line, why) }
