package budget

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"
)

func TestEachVisitsEveryIndexWithinItsWorkers(t *testing.T) {
	const workers = 3
	var visits [1000]atomic.Int32
	var busy [workers]atomic.Bool
	err := Each(t.Context(), workers, len(visits), func(_ context.Context, worker, i int) error {
		if !busy[worker].CompareAndSwap(false, true) {
			return errors.New("two calls share a worker")
		}
		defer busy[worker].Store(false)
		visits[i].Add(1)
		return nil
	})
	for i := range visits {
		if n := visits[i].Load(); n != 1 || err != nil {
			t.Fatalf("index %d: %d visits, %v", i, n, err)
		}
	}
}

func TestFirstErrorCancelsTheRest(t *testing.T) {
	first := errors.New("first")
	err := All(t.Context(), func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}, func(context.Context) error { return first })
	if !errors.Is(err, first) {
		t.Errorf("got %v", err)
	}
}

func TestBuffersWaitForTheBudget(t *testing.T) {
	b := New(0, 64<<10)
	oversized, err := b.Buffer(t.Context(), 1<<20)
	if err != nil || len(oversized.Bytes) != 1<<20 {
		t.Fatal(err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := b.Buffer(brief, 1); err == nil {
		t.Fatal("got a buffer beyond the budget")
	}
	oversized.Release()
	if _, err := b.Buffer(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
}

func TestDescriptorsLimitWorkers(t *testing.T) {
	b := New(5000, 0)
	b.descriptors = 224
	if n := b.Workers(Network); n*descriptorsPerWorker > 224 || n < 32 {
		t.Errorf("%d workers", n)
	}
}
