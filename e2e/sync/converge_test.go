package sync_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// seeds returns 1 to n, or to TREEHAUL_TEST_SEEDS for a longer search.
func seeds(n int) map[string]uint64 {
	if more, err := strconv.Atoi(os.Getenv("TREEHAUL_TEST_SEEDS")); err == nil {
		n = more
	}
	named := map[string]uint64{}
	for seed := range uint64(n) {
		named[fmt.Sprint("seed ", seed+1)] = seed + 1
	}
	return named
}

func TestSyncConvergesWhateverChanges(t *testing.T) {
	t.Parallel()
	onCasesAndRoutes(t, seeds(3), converge)
}

// SeaweedFS removes an emptied directory some seconds later, by its name. Until
// then it refuses a file of that name, or takes it and then removes it too. So
// here no file ever gets a name that a directory has had.
func TestSyncConvergesOnSeaweedFS(t *testing.T) {
	t.Parallel()
	onCases(t, seeds(2), func(t *testing.T, seed uint64) {
		r := uploadRig(t, service.Seaweed)
		wasDir := map[string]bool{}
		r.stage = func() {
			for name, entry := range snapshot(t, r.src, 0) {
				if entry.Mode.IsDir() {
					wasDir[name] = true
				} else if wasDir[name] {
					r.remove(name)
				}
			}
		}
		converge(t, r, seed)
	})
}

func converge(t *testing.T, r *rig, seed uint64) {
	dice := rand.New(rand.NewPCG(seed, 1))
	source := trees.NewRandom(r.src, seed)
	source.HardLinks = true
	r.must(source.Grow(40))
	var vandal *trees.Random
	if dst, ok := r.dst.(directory); ok {
		vandal = trees.NewRandom(dst.path, ^seed)
		vandal.HardLinks = r.bucket == nil && r.store == nil
	}
	var sourceChanges, destinationChanges []string
	defer func() {
		if t.Failed() {
			t.Logf("the source's last changes: %q\nthe destination's: %q", sourceChanges, destinationChanges)
		}
	}()
	for round := 0; round < 6 && !t.Failed(); round++ {
		flags := []string{"--delete", "--force", "--workers", strconv.Itoa(1 << dice.IntN(5))}
		r.sync(flags...)
		r.expectMirrored()
		r.expectSettled(flags...)
		if t.Failed() {
			return
		}
		var err error
		sourceChanges, err = source.Mutate(1 + dice.IntN(12))
		testkit.Must(t, err)
		if vandal != nil {
			destinationChanges, err = vandal.Mutate(dice.IntN(5))
			testkit.Must(t, err)
		}
		if vandal != nil && r.bucket != nil {
			// A download leaves the mode of a directory alone if it has no marker.
			for name, entry := range snapshot(t, vandal.Dir, 0) {
				if entry.Mode.IsDir() {
					r.must(os.Chmod(filepath.Join(vandal.Dir, name), 0o755))
				}
			}
		}
		if dice.IntN(3) == 0 {
			r.ForgetCache()
		}
	}
}
