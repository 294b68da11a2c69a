package main

import (
	"os"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

func TestTheChartIsOfTheCurrentTable(t *testing.T) {
	var drawn strings.Builder
	testkit.Must(t, writeChart(&drawn, "../docs/performance.md"))
	committed, err := os.ReadFile("../docs/speed.svg")
	testkit.Must(t, err)
	if drawn.String() != string(committed) {
		t.Error("docs/speed.svg is stale; README.md in this directory has the command that draws it")
	}
}

func TestThePeerToBeatIsTheFastestThatDoesTheJob(t *testing.T) {
	rows := readTimings("| **up**: a job | `treehaul serve` | 900 ms | |\n|  | `dd conv=fsync` | 400 ms | |\n|  | `slow` | 12.0 s | |\n|  | `quick` | 1.25 s | |\n")["up"]
	if peer := fastestPeer(rows); len(rows) != 4 || peer.command != "quick" || peer.took.Milliseconds() != 1250 {
		t.Errorf("%v of %v", peer, rows)
	}
}
