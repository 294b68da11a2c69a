package proxy

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// lane is one direction of the link that all connections share.
type lane struct {
	rate  int64 // bytes a second; 0 is unlimited
	bytes atomic.Int64
	mark  atomic.Pointer[mark]

	mu   sync.Mutex
	free time.Time // when the bytes admitted so far will have passed
}

type mark struct {
	at int64
	fn func()
}

func (l *lane) after(n int64, fn func()) { l.mark.Store(&mark{l.bytes.Load() + n, fn}) }

// slice shortens p so that connections take turns on a limited link.
func (l *lane) slice(p []byte) []byte {
	if l.rate == 0 {
		return p
	}
	return p[:min(len(p), 64<<10)]
}

// pass counts n bytes and waits until the link has carried them.
func (l *lane) pass(n int) {
	total := l.bytes.Add(int64(n))
	if m := l.mark.Load(); m != nil && total >= m.at && l.mark.CompareAndSwap(m, nil) {
		m.fn()
	}
	if l.rate == 0 || n == 0 {
		return
	}
	// A little credit makes up for oversleeping.
	const credit = 10 * time.Millisecond
	l.mu.Lock()
	if idle := time.Now().Add(-credit); l.free.Before(idle) {
		l.free = idle
	}
	l.free = l.free.Add(time.Duration(int64(n) * int64(time.Second) / l.rate))
	until := l.free
	l.mu.Unlock()
	time.Sleep(time.Until(until))
}

type meteredListener struct {
	net.Listener
	proxy *Proxy
}

func (l meteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &meteredConn{conn, l.proxy}, nil
}

// meteredConn is a client's connection.
type meteredConn struct {
	net.Conn
	proxy *Proxy
}

func (c *meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(c.proxy.up.slice(p))
	c.proxy.up.pass(n)
	return n, err
}

func (c *meteredConn) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) {
		piece := c.proxy.down.slice(p[written:])
		c.proxy.down.pass(len(piece))
		n, err := c.Conn.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// CloseWrite lets net/http deliver an early reply before it closes the connection.
func (c *meteredConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *meteredConn) reset() {
	// Both fail only on a connection that is gone already.
	_ = c.Conn.(*net.TCPConn).SetLinger(0)
	_ = c.Close()
}
