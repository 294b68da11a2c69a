package main

import (
	"fmt"
	"html"
	"io"
	"os"
	"strings"
	"time"
)

// charted are the README's cases: one for each job, won or lost.
var charted = []struct{ name, label string }{
	{"s3-first-50ms", "sync 1 GB to S3, 50 ms away"},
	{"s3-new-mtimes", "sync again from a fresh checkout"},
	{"delta-100mbit", "sync 1 KB inserted into 300 MB"},
	{"copy-big", "copy 10 files of 200 MB"},
	{"copy-small", "copy 50,000 small files"},
	{"sync-unchanged", "sync 300,000 unchanged files"},
	{"scan-warm", "scan 300,000 files"},
	{"dupes-mixed", "find duplicates in 3 GB"},
	{"image-first", "build and push a 1 GB image"},
	{"image-edit", "push it again, one file edited"},
	{"serve-upload", "store a 1 GB upload durably"},
	{"serve-download", "serve it again"},
}

// A timing is a row of a report, read back.
type timing struct {
	command, text string
	took          time.Duration
}

func readTimings(report string) map[string][]timing {
	timings, name := map[string][]timing{}, ""
	for line := range strings.Lines(report) {
		cells := strings.Split(line, "|")
		if len(cells) < 5 {
			continue
		}
		if label := strings.Split(cells[1], "**"); len(label) > 1 {
			name = label[1]
		}
		if took, err := time.ParseDuration(strings.ReplaceAll(cells[3], " ", "")); err == nil {
			timings[name] = append(timings[name], timing{strings.Trim(cells[2], " `"), strings.TrimSpace(cells[3]), took})
		}
	}
	return timings
}

// fastestPeer leaves out treehaul's own variants, and the rows that show the disk's or the kernel's limit and do not do the job.
func fastestPeer(rows []timing) (best timing) {
	for _, row := range rows {
		isPeer := !strings.HasPrefix(row.command, "treehaul") && !strings.HasPrefix(row.command, "dd ") && row.command != bareCallsName
		if isPeer && (best.took == 0 || row.took < best.took) {
			best = row
		}
	}
	return best
}

const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" width="860" height="%d" role="img" font-family="system-ui, sans-serif" font-size="13">
<title>Time taken by treehaul and by the fastest peer</title>
<style>
.page{fill:#fff}text{fill:#1c221e}.ours{fill:#1f7a4d}.peer{fill:#b8c0ba}.quiet{fill:#5d6862}
@media (prefers-color-scheme:dark){.page{fill:#121614}text{fill:#e5ebe6}.ours{fill:#62c794}.peer{fill:#4b564f}.quiet{fill:#9aa79f}}
</style>
<rect class="page" width="100%%" height="100%%" rx="8"/>
<text x="20" y="30" font-size="16" font-weight="600">Time beside the fastest peer</text>
<text class="quiet" x="840" y="30" text-anchor="end">Shorter is better. Each pair has its own scale.</text>
`

// writeChart draws the report in a file.
func writeChart(w io.Writer, path string) error {
	report, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	const top, rowHeight, left, longest = 52, 42, 330, 340
	timings := readTimings(string(report))
	svg := fmt.Sprintf(chartHead, top+rowHeight*len(charted)+6)
	for i, c := range charted {
		peer := fastestPeer(timings[c.name])
		if peer.took == 0 {
			return fmt.Errorf("%s has no peer's time for %s", path, c.name)
		}
		ours, y := timings[c.name][0], top+rowHeight*i
		ours.command = "treehaul"
		peer.command, _, _ = strings.Cut(peer.command, " -")
		svg += fmt.Sprintf(`<text x="20" y="%d">%s</text><text x="%d" y="%[1]d" text-anchor="end" font-weight="600">%.2[4]fx</text>`+"\n",
			y+20, c.label, left-12, float64(peer.took)/float64(ours.took))
		for j, bar := range []timing{ours, peer} {
			width := max(longest*bar.took/max(ours.took, peer.took), 2)
			svg += fmt.Sprintf(`<rect class="%s" x="%d" y="%d" width="%d" height="14" rx="2"/><text class="%s" x="%d" y="%d">%s, %s</text>`+"\n",
				[]string{"ours", "peer"}[j], left, y+16*j, width, []string{"ours", "quiet"}[j], left+width+6, y+16*j+12, html.EscapeString(bar.command), bar.text)
		}
	}
	_, err = io.WriteString(w, svg+"</svg>\n")
	return err
}
