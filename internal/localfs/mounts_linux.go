//go:build !portable

package localfs

import (
	"os"
	"strings"
)

func readMounts() []mount {
	text, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil
	}
	const deviceField, pointField = 2, 4
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var table []mount
	uses := map[string]int{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(line, " "); len(fields) > pointField {
			point := strings.TrimSuffix(unescape.Replace(fields[pointField]), "/") + "/"
			table = append(table, mount{point: point, device: fields[deviceField]})
			uses[fields[deviceField]]++
		}
	}
	for i := range table {
		table[i].repeated = uses[table[i].device] > 1
	}
	return table
}
