package budget

import "testing"

func TestDefaultsSuitTheStorageButAChoiceStands(t *testing.T) {
	workers := func(chosen int, storage Storage, load Load) int { return New(chosen, 0).Suit(storage).Workers(load) }
	if readers := workers(0, Spinning, Disk); readers != 2 || workers(0, Spinning, Listing) <= readers {
		t.Errorf("a spinning disk gets %d readers, and %d for listing", readers, workers(0, Spinning, Listing))
	}
	if workers(0, Remote, Listing) < workers(0, Solid, Listing) || workers(0, Spinning, Network) != workers(0, Solid, Network) {
		t.Error("network work must not get fewer workers")
	}
	if got := workers(5, Spinning, Disk); got != 5 {
		t.Errorf("chose 5, got %d", got)
	}
}
