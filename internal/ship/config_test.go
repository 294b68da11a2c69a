package ship

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/fault"
)

func FuzzConfig(f *testing.F) {
	example, err := os.ReadFile("../../examples/gameserver/treehaul.toml")
	if err != nil {
		f.Fatal(err)
	}
	for _, text := range []string{string(example), "a.'b' = [1, true,\n'c', # d\n]", "[[a]]", `a = {b = "\u00e9"}`, "a = [", `"" = 1`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		settings, err := parseConfig("file", text)
		if err != nil && (!errors.Is(err, fault.ErrRefused) || !strings.HasPrefix(err.Error(), "file, line ")) {
			t.Errorf("%q is no refusal that names a line", err)
		}
		for _, s := range settings {
			if !strings.HasPrefix(s.Where, "file, line ") || !s.IsList && len(s.Values) != 1 {
				t.Errorf("got %+v", s)
			}
		}
	})
}
