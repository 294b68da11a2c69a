package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/show"
)

// record is named values in a fixed order: an object in JSON, and a line in
// CSV. A value is a string, number or boolean, nil if unknown, or a jsonOnly.
type record []recordField

type recordField struct {
	name  string
	value any
}

// jsonOnly is a value that has no place in CSV.
type jsonOnly struct{ value any }

func (v jsonOnly) MarshalJSON() ([]byte, error) { return json.Marshal(v.value) }

func (r record) MarshalJSON() ([]byte, error) {
	out := bytes.NewBufferString("{")
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for i, field := range r {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString(`"` + field.name + `":`)
		if err := encoder.Encode(field.value); err != nil {
			return nil, err
		}
	}
	return append(out.Bytes(), '}'), nil
}

// pathRecord starts a record with a path, as jsonPath would.
func pathRecord(path string, fields record) record {
	spelled := pathJSON(path)
	start := record{{"path", spelled.Path}}
	if spelled.Base64 != "" {
		start = append(start, recordField{"path_base64", jsonOnly{spelled.Base64}})
	}
	return append(start, fields...)
}

// known is value, or nil unless ok.
func known[T any](value T, ok bool) any {
	if !ok {
		return nil
	}
	return value
}

func timeField(t time.Time) any {
	return known(t.UTC().Format("2006-01-02T15:04:05.000Z"), !t.IsZero())
}

func recordsOf[T any](items []T, convert func(T) record) []record {
	records := make([]record, len(items))
	for i, item := range items {
		records[i] = convert(item)
	}
	return records
}

// addFormatFlags gives cmd --json, and --format as scan has it.
func (i *inventoryCLI) addFormatFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&i.json, "json", false, "print the result as one JSON object")
	flags.BoolVar(&i.csv, "csv", false, "print the result as CSV")
	flags.Var(oneOf(&i.format, "text", "json", "csv"), "format", "print the result as `FORMAT`: text, json or csv")
}

// chooseFormat lets a flag that was typed beat one from a variable.
func (i *inventoryCLI) chooseFormat(flags *pflag.FlagSet) error {
	asked := map[string]string{"format": i.format}
	if i.json {
		asked["json"] = "json"
	}
	if i.csv {
		asked["csv"] = "csv"
	}
	var chosen string
	for _, name := range []string{"json", "csv", "format"} {
		if format := asked[name]; format != "" && typed(flags, name) {
			if chosen != "" && chosen != format {
				return fault.Refusef("give only one of --json, --csv and --format")
			}
			chosen = format
		}
	}
	chosen = cmp.Or(chosen, asked["json"], asked["csv"], asked["format"])
	i.json, i.csv = chosen == "json", chosen == "csv"
	return nil
}

// printRecords prints items as JSON or CSV if one was asked for, and reports
// whether it did. In JSON they are the list called name, after the fields of head.
func printRecords[T any](i *inventoryCLI, head record, name string, items []T, convert func(T) record) bool {
	switch {
	case i.json:
		i.printJSON(append(head, recordField{name, recordsOf(items, convert)}, recordField{"errors", jsonErrors(nil, nil)}))
	case i.csv:
		i.printCSV(convert(*new(T)), recordsOf(items, convert))
	}
	return i.json || i.csv
}

func (i *inventoryCLI) printCSV(header record, records []record) {
	printLine := func(r record, cell func(recordField) any) {
		var line []byte
		for _, field := range r {
			if _, skip := field.value.(jsonOnly); skip {
				continue
			}
			switch value := cell(field).(type) {
			case nil:
			case string:
				line = appendCSVField(line, value)
			default:
				line = fmt.Append(line, value)
			}
			line = append(line, ',')
		}
		i.printf("%s\n", line[:len(line)-1])
	}
	printLine(header, func(f recordField) any { return f.name })
	for _, r := range records {
		printLine(r, func(f recordField) any { return f.value })
	}
}

// printColumns aligns rows of text, the first numeric columns to the right.
func (i *inventoryCLI) printColumns(numeric int, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for column, cell := range row[:len(row)-1] {
			if column < numeric {
				fmt.Fprintf(&line, "%*s  ", widths[column], cell)
			} else {
				fmt.Fprintf(&line, "%-*s  ", widths[column], cell)
			}
		}
		i.printf("%s\n", strings.TrimRight(line.String()+show.Text(row[len(row)-1]), " "))
	}
}

// showAge spells a time that has passed or is to come, to the minute if it is long.
func showAge(d time.Duration) string {
	if d >= 10*time.Minute {
		d = d.Round(time.Minute)
	}
	return showInterval(max(d, 0))
}
