package cli

import (
	"bytes"
	"encoding/json"
	"io/fs"

	"github.com/treehaul/treehaul/dupes"
)

// jsonObject writes the command's one object a piece at a time, since a million
// paths at once would take more memory than the search did.
type jsonObject struct {
	*console
	encoder *json.Encoder
	piece   bytes.Buffer
}

func (c *console) beginObject() *jsonObject {
	o := &jsonObject{console: c}
	o.encoder = json.NewEncoder(&o.piece)
	o.encoder.SetEscapeHTML(false)
	c.aside(func() { c.wroteJSON = true })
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

// jsonList writes a field whose elements take a line each.
func jsonList[T, J any](o *jsonObject, name string, list []T, convert func(T) J) {
	o.put(`  "`, name, `": [`)
	for i, element := range list {
		o.put("\n    ")
		if o.value(convert(element)); i < len(list)-1 {
			o.put(",")
		} else {
			o.put("\n  ")
		}
	}
	o.put("],\n")
}

func (o *jsonObject) end(failures []*fs.PathError, err error) {
	o.put(`  "errors": `)
	o.value(jsonErrors(failures, err))
	o.put("\n}\n")
}

func (o *jsonObject) groups(result *dupes.Result) {
	jsonList(o, "groups", result.Groups, groupJSON)
	o.field("reclaimable_bytes", result.ReclaimableBytes)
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
