package proxy

import (
	"sync"
	"sync/atomic"
)

// Stats is the traffic since the proxy started or was last reset.
type Stats struct {
	Requests    int
	ByOp        map[string]int // requests by Request.Op
	BytesUp     int64          // from clients, headers included
	BytesDown   int64          // to clients, headers included
	MaxInFlight int
	Log         []Record // in order of arrival
}

// Record is one request.
type Record struct {
	Op, Key          string
	Status           int // 0 if there was no reply
	BodyUp, BodyDown int64
}

// Stats returns the counts so far, unfinished requests included.
func (p *Proxy) Stats() Stats {
	l := &p.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := Stats{
		Requests:    len(l.entries),
		ByOp:        map[string]int{},
		BytesUp:     p.up.bytes.Load(),
		BytesDown:   p.down.bytes.Load(),
		MaxInFlight: l.maxInFlight,
	}
	for _, e := range l.entries {
		stats.ByOp[e.op]++
		stats.Log = append(stats.Log, Record{e.op, e.key, int(e.status.Load()), e.up.Load(), e.down.Load()})
	}
	return stats
}

// InFlight returns how many requests are being served.
func (p *Proxy) InFlight() int {
	p.ledger.mu.Lock()
	defer p.ledger.mu.Unlock()
	return p.ledger.inFlight
}

// Reset sets the counts to zero. Call it before AfterUp and AfterDown, not after.
func (p *Proxy) Reset() {
	l := &p.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries, l.maxInFlight = nil, 0
	p.up.bytes.Store(0)
	p.down.bytes.Store(0)
}

type ledger struct {
	mu                    sync.Mutex
	entries               []*entry
	inFlight, maxInFlight int
}

type entry struct {
	op, key          string
	status, up, down atomic.Int64
}

func (l *ledger) open(r *Request) *entry {
	e := &entry{op: r.Op, key: r.Key}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, e)
	l.inFlight++
	l.maxInFlight = max(l.maxInFlight, l.inFlight)
	return e
}

func (l *ledger) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
}
