package digest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/treehaul/treehaul/internal/localfs"
)

// Key stands for a fact's subjects: files in one exact state, and any text.
type Key [16]byte

// FileKey is the key of a file's own digest.
func FileKey(info *localfs.Info) Key { return KeyOf("", info) }

// KeyOf is the key of a fact about the files, named by about. It covers each
// file's device, inode, size, mtime and ctime, so any change leaves it behind.
func KeyOf(about string, files ...*localfs.Info) Key {
	text := make([]byte, 0, 128)
	text = append(text, byte(len(files)))
	for _, f := range files {
		for _, field := range [...]uint64{f.Dev, f.Ino, uint64(f.Size), uint64(f.Mtime), uint64(f.Ctime)} {
			text = binary.LittleEndian.AppendUint64(text, field)
		}
	}
	sum := Of(append(text, about...))
	return Key(sum[:16])
}

type record struct {
	key Key
	sum Sum
}

func (k *Key) head() uint64 { return binary.BigEndian.Uint64(k[:]) }

func byKey(a, b record) int {
	if order := cmp.Compare(a.key.head(), b.key.head()); order != 0 {
		return order
	}
	return bytes.Compare(a.key[8:], b.key[8:])
}

// Cache holds the facts of one scope, such as a root. It is disposable: no
// failure to read or write it is reported. A nil Cache knows nothing and keeps
// nothing. It is safe for concurrent use.
type Cache struct {
	path   string
	stored []record        // sorted
	used   []atomic.Uint32 // a bit for each of stored

	mu         sync.Mutex
	added      [256][]record // by first byte, so that neither growing nor sorting copies them all
	hasAdded   bool
	lastChange int64
}

// Lookup returns what was stored under key before this run.
func (c *Cache) Lookup(key Key) (Sum, bool) {
	if c == nil || len(c.stored) == 0 {
		return Sum{}, false
	}
	// Keys are uniform, so two guesses by proportion land within a few records.
	n, head := len(c.stored), key.head()
	at := int(float64(head) / (1 << 64) * float64(n-1))
	at += int((float64(head) - float64(c.stored[at].key.head())) / (1 << 64) * float64(n))
	at = min(max(at, 0), n-1)
	for at > 0 && c.stored[at].key.head() >= head {
		at--
	}
	for ; at < n && c.stored[at].key.head() <= head; at++ {
		if c.stored[at].key == key {
			c.used[at/32].Or(1 << (at % 32))
			return c.stored[at].sum, true
		}
	}
	return Sum{}, false
}

// Digest returns the stored digest of the file that info describes.
func (c *Cache) Digest(info *localfs.Info) (Sum, bool) {
	if c == nil || len(c.stored) == 0 {
		return Sum{}, false
	}
	return c.Lookup(FileKey(info))
}

// Add stores a fact. Its files must be Cacheable, or pass Wrote.
func (c *Cache) Add(key Key, sum Sum) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.added[key[0]], c.hasAdded = append(c.added[key[0]], record{key, sum}), true
}

// NoteRead stores the digest of a source that has passed its Check.
func (c *Cache) NoteRead(src *localfs.Source, sum Sum) {
	if c != nil && src.Cacheable {
		c.Add(FileKey(&src.Info), sum)
	}
}

// Wrote reports whether facts about a file that this run just wrote may be
// stored. If so, Save waits for the clock to tick, so that whatever touches
// the file afterwards changes its ctime.
func (c *Cache) Wrote(info *localfs.Info, volume localfs.Volume) bool {
	if c == nil || !volume.SettlesSoon(info) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastChange = max(c.lastChange, info.Ctime)
	return true
}

// Save writes the cache. After a run that looked at the whole scope, complete
// drops the facts that nothing asked for.
func (c *Cache) Save(complete bool) {
	if c == nil {
		return
	}
	defer localfs.WaitPast(c.lastChange)
	kept := c.stored[:0]
	for i := range c.stored {
		if !complete || c.used[i/32].Load()&(1<<(i%32)) != 0 {
			kept = append(kept, c.stored[i])
		}
	}
	if len(kept) == len(c.stored) && !c.hasAdded {
		return
	}
	writeRecords(c.path, merged(kept, &c.added))
	c.stored, c.added, c.hasAdded = nil, [256][]record{}, false
}

// merged gives the records of both in order, each key once.
func merged(sorted []record, byFirstByte *[256][]record) iter.Seq[record] {
	return func(yield func(record) bool) {
		var group []record
		for first, added := range byFirstByte {
			group = append(group[:0], added...)
			for ; len(sorted) > 0 && int(sorted[0].key[0]) == first; sorted = sorted[1:] {
				group = append(group, sorted[0])
			}
			slices.SortFunc(group, byKey)
			for i, r := range group {
				if (i == 0 || r.key != group[i-1].key) && !yield(r) {
					return
				}
			}
		}
	}
}
