package mirror

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/treehaul/treehaul/internal/fault"
)

var (
	errExcludedInWay = errors.New("an excluded entry has this name")
	errDirInWay      = errors.New("it is a directory with contents, and the source has a file; sync --delete replaces it")
	errKeptInWay     = errors.New("it is a directory that holds excluded entries, and the source has a file")
	errFileInWay     = errors.New("it is not a directory, and the source is")
	errOwnTarget     = errors.New("the source is a symlink that leads here, so replacing this would destroy the only copy")
	errKeyIsDir      = errors.New("other keys lie below this one, and a name cannot be both a file and a directory")
)

// differ turns two listings into a plan, by names and types alone.
type differ struct {
	plan
	opts      *Options
	verifying bool
	errors    *fault.List
	// keepsFiles says that a file never gives way to a directory, as with cp.
	keepsFiles bool
	// stop is a failure that dooms the run.
	stop error
	// alias, if set, reports whether the destination answers to a name that
	// its listing spells differently, and lists that entry if it is a directory.
	alias func(dir *pair, name string, listed *node) bool
}

func (d *differ) fail(op, path string, err error) {
	d.stop = cmp.Or(d.stop, d.errors.Add(op, path, err))
}

// match is the entries that have one name. Only a bucket can have a file and a
// directory at once.
type match struct{ from, to, extra *node }

func (d *differ) diffDir(p *pair) {
	if err := p.from.dir.err; err != nil {
		d.fail("read", p.src.Path(""), err)
		return
	}
	have := &folder{}
	if p.to != nil {
		have = p.to.dir
	}
	if have.err != nil {
		d.fail("read", p.dst.Path(""), have.err)
		return
	}
	if have.sealed && !p.from.dir.sealed {
		d.fail("write", p.dst.Path(""), errors.New("it is on another file system"))
		return
	}
	d.dirs = append(d.dirs, p)
	if p.from.dir.sealed {
		return
	}
	d.noteLitter(p)
	var below []*pair
	for _, m := range d.pairUp(p, have) {
		if m.extra != nil {
			d.extra(p, m.extra)
		}
		switch {
		case m.from == nil:
			if !p.from.dir.hidden[m.to.name] {
				d.extra(p, m.to)
			}
		case m.to == nil && have.hidden[m.from.name]:
			d.fail("write", p.dst.Path(m.from.name), errExcludedInWay)
		case m.from.dir == nil:
			d.file(p, m.from, m.to)
		default:
			if child := d.directory(p, m.from, m.to); child != nil {
				below = append(below, child)
			}
		}
	}
	for _, child := range below {
		d.diffDir(child)
	}
}

func (d *differ) noteLitter(p *pair) {
	if p.to != nil && len(p.to.dir.temps) > 0 {
		d.littered, p.touched = append(d.littered, p), true
	}
}

// pairUp merges the two sorted listings.
func (d *differ) pairUp(p *pair, have *folder) []match {
	want := p.from.dir.nodes
	matches := make([]match, 0, max(len(want), len(have.nodes)))
	var added, dropped bool
	for i, j := 0, 0; i < len(want) || j < len(have.nodes); {
		if i+1 < len(want) && want[i].name == want[i+1].name {
			d.fail("copy", p.src.Path(want[i].name), errKeyIsDir)
			i++
		}
		var m match
		if i < len(want) && (j == len(have.nodes) || want[i].name <= have.nodes[j].name) {
			m.from = &want[i]
			i++
		}
		if j < len(have.nodes) && (m.from == nil || m.from.name == have.nodes[j].name) {
			m.to = &have.nodes[j]
			j++
		}
		if m.from != nil && j < len(have.nodes) && have.nodes[j].name == m.from.name {
			if m.extra = &have.nodes[j]; m.from.dir != nil {
				m.to, m.extra = m.extra, m.to
			}
			j++
		}
		added, dropped = added || m.to == nil, dropped || m.from == nil
		matches = append(matches, m)
	}
	if added && dropped && d.alias != nil {
		return d.joinAliases(p, matches)
	}
	return matches
}

// fold maps the spellings that some file system takes for one name to one.
func fold(name string) string { return strings.ToLower(strings.ToUpper(norm.NFC.String(name))) }

// joinAliases pairs a new name with an old one where the destination takes them
// for the same. Otherwise deleting the old would remove the new.
func (d *differ) joinAliases(p *pair, matches []match) []match {
	dropped := map[string]*match{}
	for i := range matches {
		if m := &matches[i]; m.from == nil && !p.from.dir.hidden[m.to.name] {
			dropped[fold(m.to.name)] = m
		}
	}
	for i := range matches {
		m := &matches[i]
		if m.from == nil || m.to != nil {
			continue
		}
		if old := dropped[fold(m.from.name)]; old != nil && old.to != nil && d.alias(p, m.from.name, old.to) {
			m.to, old.to, p.touched = old.to, nil, true
			d.respelled = append(d.respelled, step{dir: p, from: m.from, to: m.to})
		}
	}
	return slices.DeleteFunc(matches, func(m match) bool { return m.from == nil && m.to == nil })
}

func (d *differ) file(p *pair, from, to *node) {
	s := step{dir: p, from: from, action: transfer}
	switch {
	case to == nil:
	case !d.verifying && leadsInto(&s, to):
		d.fail("write", p.dst.Path(s.name()), errOwnTarget)
		return
	case to.dir == nil:
		s.to, s.action = to, compare
	case to.dir.isEmpty() && len(to.dir.temps) == 0:
		d.obstacles = append(d.obstacles, step{dir: p, to: to, action: remove})
	case !d.opts.Delete:
		d.fail("write", p.dst.Path(s.name()), errDirInWay)
		return
	default:
		before := len(d.doomed)
		if s.late = d.doom(p, to); !s.late && !d.verifying {
			d.doomed = d.doomed[:before]
			d.fail("write", p.dst.Path(s.name()), errKeptInWay)
			return
		}
	}
	d.steps = append(d.steps, s)
}

func (d *differ) directory(p *pair, from, to *node) *pair {
	if (to == nil || to.dir == nil) && !from.dir.isWanted() {
		if to != nil {
			d.extra(p, to)
		}
		return nil
	}
	if to != nil && to.dir == nil {
		if d.keepsFiles && to.info.Mode&fs.ModeSymlink == 0 {
			d.fail("write", p.dst.Path(from.name), errFileInWay)
			return nil
		}
		if from.dir.err == nil {
			d.obstacles = append(d.obstacles, step{dir: p, to: to, action: remove})
		}
		to = nil
	}
	p.touched = p.touched || to == nil
	return p.child(from.name, from, to)
}

func (d *differ) extra(p *pair, to *node) {
	if d.opts.Delete {
		d.doom(p, to)
	}
}

// doom plans the deletion of to, and reports whether all of it will go.
func (d *differ) doom(p *pair, to *node) bool {
	if f := to.dir; f != nil {
		inside := p.child(to.name, nil, to)
		if f.err != nil {
			d.fail("read", inside.dst.Path(""), f.err)
		}
		all := f.isAllListed() && f.isWanted()
		d.noteLitter(inside)
		for i := range f.nodes {
			all = d.doom(inside, &f.nodes[i]) && all
		}
		if !all {
			return false
		}
	}
	d.doomed = append(d.doomed, step{dir: p, to: to, action: remove})
	return true
}
