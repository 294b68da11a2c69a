package cli

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"sync"

	"github.com/treehaul/treehaul/dupes"
)

// jsonObject writes the command's one object a piece at a time, since a million
// paths at once would take more memory than the search did. Use it within aside.
type jsonObject struct {
	*console
	encoder  *json.Encoder
	piece    bytes.Buffer
	elements int // in the open list
}

func (c *console) beginObject() *jsonObject {
	o := &jsonObject{console: c}
	o.encoder = json.NewEncoder(&o.piece)
	o.encoder.SetEscapeHTML(false)
	c.wroteJSON = true
	o.put("{\n")
	return o
}

func (o *jsonObject) value(value any) {
	o.piece.Reset()
	_ = o.encoder.Encode(value) // plain data cannot fail
	_, _ = o.out.Write(bytes.TrimSpace(o.piece.Bytes()))
}

func (o *jsonObject) field(name string, value any) {
	o.put(`  "`, name, `": `)
	o.value(value)
	o.put(",\n")
}

func (o *jsonObject) beginList(name string) { o.put(`  "`, name, `": [`) }

func (o *jsonObject) element(value any) {
	if o.elements++; o.elements > 1 {
		o.put(",")
	}
	o.put("\n    ")
	o.value(value)
}

func (o *jsonObject) endList() {
	if o.elements > 0 {
		o.put("\n  ")
	}
	o.elements = 0
	o.put("],\n")
}

func jsonList[T, J any](o *jsonObject, name string, list []T, convert func(T) J) {
	o.beginList(name)
	for _, element := range list {
		o.element(convert(element))
	}
	o.endList()
}

func (o *jsonObject) end(failures []*fs.PathError, err error) {
	o.put(`  "errors": `)
	o.value(jsonErrors(failures, err))
	o.put("\n}\n")
}

// printObject writes the fields that fill adds, and the errors.
func (c *console) printObject(failures []*fs.PathError, err error, fill func(*jsonObject)) {
	c.aside(func() {
		object := c.beginObject()
		fill(object)
		object.end(failures, err)
	})
}

func (c *console) dupesAsJSON(all bool) (printGroup func(dupes.Group), end func(*dupes.Result, error)) {
	// Not before the search is over: a note or the progress line would land inside it.
	begun := sync.OnceValue(func() *jsonObject {
		object := c.beginObject()
		object.beginList("groups")
		return object
	})
	return func(g dupes.Group) { begun().element(groupJSON(g)) }, func(result *dupes.Result, err error) {
		object := begun()
		object.endList()
		object.field("reclaimable_bytes", result.ReclaimableBytes)
		if all {
			jsonList(object, "entries", result.Entries, entryJSON)
		}
		object.end(result.Errors, err)
	}
}

type jsonGroup struct {
	ID          string       `json:"id"`
	Kind        string       `json:"kind"`
	Size        int64        `json:"size"`
	Reclaimable int64        `json:"reclaimable_bytes"`
	Digest      string       `json:"digest,omitempty"`
	NamesDiffer bool         `json:"names_differ,omitempty"`
	Members     []jsonMember `json:"members"`
}

type jsonMember struct {
	jsonPath
	Links     []jsonPath `json:"links,omitempty"`
	Uncounted int        `json:"uncounted,omitempty"`
}

func groupJSON(g dupes.Group) jsonGroup {
	members := make([]jsonMember, len(g.Members))
	for i, m := range g.Members {
		members[i] = jsonMember{jsonPath: pathJSON(m.Path), Uncounted: m.Uncounted}
		for _, link := range m.Links {
			members[i].Links = append(members[i].Links, pathJSON(link))
		}
	}
	return jsonGroup{g.ID, kindWord(g.IsDir), g.Size, g.ReclaimableBytes, g.Digest, g.NamesDiffer, members}
}

type jsonDigestEntry struct {
	jsonPath
	Kind   string `json:"kind"`
	Size   int64  `json:"size"`
	Digest string `json:"digest"`
}

func entryJSON(e dupes.Entry) jsonDigestEntry {
	return jsonDigestEntry{pathJSON(e.Path), kindWord(e.IsDir), e.Size, e.Digest}
}

type jsonStep struct {
	jsonPath
	Keeper jsonPath `json:"keeper"`
	Bytes  int64    `json:"bytes"`
	Done   bool     `json:"done"`
}

func stepJSON(s dupes.Step) jsonStep {
	return jsonStep{pathJSON(s.Path), pathJSON(s.Keeper), s.Bytes, s.Done}
}

type jsonSkip struct {
	jsonPath
	Reason string `json:"reason"`
}

func skipJSON(s dupes.Skip) jsonSkip { return jsonSkip{pathJSON(s.Path), pathJSON(s.Reason).Path} }
