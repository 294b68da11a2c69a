package filter

import (
	"path"
	"strings"
)

const anyDepth = "**"

// pattern is one line of gitignore syntax.
type pattern struct {
	segments []string // in path.Match's syntax, or anyDepth
	anchored bool     // matches the whole path rather than the name
	dirOnly  bool
	negated  bool
	yields   bool // if negated, it undoes an exclusion but does not override Include
}

// parse reports ok as false for a blank line or a comment.
func parse(line string) (p pattern, ok bool, err error) {
	text := trimUnescapedSpace(line)
	if text == "" || text[0] == '#' {
		return p, false, nil
	}
	text, p.negated = strings.CutPrefix(text, "!")
	text, p.dirOnly = strings.CutSuffix(text, "/")
	p.anchored = strings.Contains(text, "/")
	for segment := range strings.SplitSeq(text, "/") {
		switch segment {
		case "", ".":
			continue
		case "..":
			return p, false, badPattern(line, "leaves the root; patterns are relative to it")
		}
		glob := translateClasses(segment)
		if _, err := path.Match(glob, ""); err != nil {
			return p, false, badPattern(line, `has an open [ or a trailing \; write \[ or \\ for the character, and / between directories`)
		}
		p.segments = append(p.segments, glob)
	}
	n := len(p.segments)
	if n == 0 {
		return p, false, badPattern(line, "names nothing")
	}
	if p.anchored && p.segments[n-1] == anyDepth {
		// "dir/**" is what is inside dir, not dir itself.
		p.segments = append(p.segments, "*")
	}
	return p, true, nil
}

func trimUnescapedSpace(line string) string {
	text := strings.TrimRight(line, " \t")
	backslashes := len(text) - len(strings.TrimRight(text, `\`))
	if backslashes%2 == 1 && len(text) < len(line) {
		return line[:len(text)+1]
	}
	return text
}

var namedClasses = map[string]string{
	"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": " \t", "cntrl": "\x00-\x1f\x7f",
	"digit": "0-9", "graph": "!-~", "lower": "a-z", "print": " -~",
	"punct": "!-/:-@\\[-`{-~", "space": " \t-\r", "upper": "A-Z", "xdigit": "0-9A-Fa-f",
}

// translateClasses rewrites the bracket forms that git has and path.Match
// lacks: [!a], []a], [a-] and [[:digit:]].
func translateClasses(glob string) string {
	var out strings.Builder
	first := -1 // where the open class's members start
	for i := 0; i < len(glob); i++ {
		c, rest := glob[i], glob[i+1:]
		switch {
		case c == '\\' && rest != "":
			out.WriteString(glob[i : i+2])
			i++
			continue
		case first < 0 && c == '[':
			first = i + 1
			if strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^") {
				out.WriteString("[^")
				first, i = first+1, i+1
				continue
			}
		case first < 0:
		case c == '[' && strings.HasPrefix(rest, ":"):
			if name, _, closed := strings.Cut(rest[1:], ":]"); closed && namedClasses[name] != "" {
				out.WriteString(namedClasses[name])
				i += len(name) + 3
				continue
			}
		case c == ']' && i > first:
			first = -1
		case c == ']', c == '-' && (i == first || strings.HasPrefix(rest, "]")):
			out.WriteByte('\\')
		}
		out.WriteByte(c)
	}
	return out.String()
}

func (p *pattern) matches(fullPath, name string, isDir bool) bool {
	if p.dirOnly && !isDir {
		return false
	}
	if !p.anchored {
		return matchName(p.segments[0], name)
	}
	// Only the latest ** is ever retried, so no pattern takes exponential time.
	next, rest := 0, fullPath
	retry, retryRest := -1, ""
	for rest != "" {
		head, tail, _ := strings.Cut(rest, "/")
		switch {
		case next < len(p.segments) && p.segments[next] == anyDepth:
			next++
			retry, retryRest = next, rest
		case next < len(p.segments) && matchName(p.segments[next], head):
			next, rest = next+1, tail
		case retry >= 0:
			_, retryRest, _ = strings.Cut(retryRest, "/")
			next, rest = retry, retryRest
		default:
			return false
		}
	}
	return next == len(p.segments)
}

func matchName(glob, name string) bool {
	ok, _ := path.Match(glob, name) // parse has checked the syntax
	return ok
}
