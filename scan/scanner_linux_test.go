package scan_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/scan"
)

func TestScansAtOnceAreIndependent(t *testing.T) {
	root := randomTree(t, 4).Dir
	want := serialTotals(t, root)
	scanner := &scan.Scanner{Workers: 4}
	var scans sync.WaitGroup
	for range 12 {
		scans.Go(func() {
			var snapshot bytes.Buffer
			first, err := scanner.Scan(t.Context(), []string{root}, scan.Options{Snapshot: &snapshot})
			second, err2 := scanner.Scan(t.Context(), []string{root}, scan.Options{Since: &snapshot})
			if err != nil || err2 != nil || first.Totals != want || len(second.Growth.Changes) > 0 {
				t.Errorf("%v, %v: %+v, %+v", err, err2, first, second.Growth)
			}
		})
	}
	scans.Wait()
}

func TestOpsLimitHoldsAScanBack(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	root := t.TempDir()
	testkit.Write(t, root, testkit.Tree{"a/b/c/d": ""})
	result, err := (&scan.Scanner{OpsPerSecond: 0.001}).Scan(ctx, []string{root}, scan.Options{})
	if !errors.Is(err, context.DeadlineExceeded) || !result.Partial || result.Files > 0 {
		t.Errorf("%v: %+v", err, result)
	}
}

func TestHungMountHoldsUpNoOtherScan(t *testing.T) {
	base := t.TempDir()
	testkit.Write(t, base, testkit.Tree{"sick/mount/": "", "well/f": "123"})
	answer := testkit.MountSilence(t, base+"/sick/mount")
	scanner, sick := &scan.Scanner{Workers: 1, MayHang: true}, []string{base + "/sick"}

	ctx, cancel := context.WithCancel(t.Context())
	began, ended := make(chan struct{}), make(chan error)
	var snapshot bytes.Buffer
	go func() {
		begin := sync.OnceFunc(func() { close(began) })
		_, err := scanner.Scan(ctx, sick, scan.Options{Snapshot: &snapshot, OnProgress: func(scan.Progress) { begin() }})
		ended <- err
	}()
	<-began
	if result, err := scanner.Scan(t.Context(), []string{base + "/well"}, scan.Options{}); err != nil || result.Bytes != 3 {
		t.Errorf("beside the hung scan: %v, %+v", err, result)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the hung scan ended with %v", err)
	}
	written := snapshot.Len()

	stillStuck := func() bool {
		_, err := scanner.Scan(t.Context(), sick, scan.Options{})
		return strings.Contains(fmt.Sprint(err), "earlier scan")
	}
	if !stillStuck() {
		t.Error("a second scan was let onto the hung mount")
	}
	for answer(); stillStuck(); {
		time.Sleep(10 * time.Millisecond)
	}
	if snapshot.Len() != written {
		t.Error("the abandoned scan went on writing")
	}
}
