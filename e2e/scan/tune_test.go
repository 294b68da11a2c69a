//go:build linux

package scan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func TestTuneSweepsBothJobsAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	c.Env = []string{"GOMAXPROCS=3"}
	testkit.Write(t, c.Dir, testkit.Tree{"a/f": sized(300_000), "a/b/g": sized(45), "link": "-> a"})
	before, err := trees.Take(c.Dir, trees.Everything)
	testkit.Must(t, err)
	got := testkit.JSON[struct {
		CPUs   int
		Trials []struct {
			Job                   string
			Workers, Files, Bytes int
			Memory                int `json:"memory_bytes"`
			Seconds, Speedup      float64
		}
		Advice []struct{ Workers int }
	}](c.Run("tune", "--json", "--cold", "--multiplier", "2", "--limit", "1m", "link").Expect(0))
	var swept []string
	for _, trial := range got.Trials {
		swept = append(swept, fmt.Sprint(trial.Job, trial.Workers))
		if trial.Files != 2 || trial.Bytes != 300_045 || trial.Memory <= 0 || trial.Seconds <= 0 || trial.Speedup <= 0 {
			t.Errorf("%+v", trial)
		}
	}
	const want = "walk0 walk1 walk2 walk3 walk4 walk6 hash0 hash1 hash2 hash3 hash4 hash6"
	if strings.Join(swept, " ") != want || got.CPUs != 3 || len(got.Advice) != 2 || got.Advice[0].Workers < 1 {
		t.Errorf("%+v", got)
	}
	after, err := trees.Take(c.Dir, trees.Everything)
	testkit.Must(t, err)
	if changes := before.Diff(after); len(changes) > 0 {
		t.Error(changes)
	}
}
