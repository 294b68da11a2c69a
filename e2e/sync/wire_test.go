package sync_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit/proxy"
)

// wire is what passed the proxy since the latest sync began.
type wire struct {
	proxy.Stats
	t *testing.T
}

func (r *rig) wire() wire { return wire{r.bucket.Proxy.Stats(), r.t} }

func isOwn(key string) bool { return strings.Contains("/"+key, "/"+ownDir) }

// content returns the bytes of the user's objects that moved, either way.
func (w wire) content() (bytes int64) {
	for _, request := range w.Log {
		switch {
		case isOwn(request.Key):
		case request.Op == "PutObject", request.Op == "UploadPart":
			bytes += request.BodyUp
		case request.Op == "GetObject":
			bytes += request.BodyDown
		}
	}
	return bytes
}

func (w wire) succeeded(op string) (n int) {
	for _, request := range w.Log {
		if request.Op == op && request.Status >= http.StatusOK && request.Status < http.StatusMultipleChoices {
			n++
		}
	}
	return n
}

func (w wire) expectContent(want int64) {
	w.t.Helper()
	if got := w.content(); got != want {
		w.t.Errorf("%d bytes of content moved, want %d; requests: %v", got, want, w.ByOp)
	}
}

// expectAtMost bounds all traffic: both ways, with headers and treehaul's own objects.
func (w wire) expectAtMost(limit int64) {
	w.t.Helper()
	if got := w.BytesUp + w.BytesDown; got > limit {
		w.t.Errorf("%d bytes moved, want at most %d; requests: %v", got, limit, w.ByOp)
	}
}

// expectUploadsEnded checks that each multipart upload was completed or aborted. It
// asks the wire, as a cancelled part that reaches the server late can revive an upload.
func (w wire) expectUploadsEnded() {
	w.t.Helper()
	if w.succeeded("CreateMultipartUpload") != w.succeeded("CompleteMultipartUpload")+w.succeeded("AbortMultipartUpload") {
		w.t.Errorf("an upload was left open: %v", w.Log)
	}
}

func isRead(op string) bool {
	return strings.HasPrefix(op, "Get") || strings.HasPrefix(op, "Head") || strings.HasPrefix(op, "List")
}

// expectNoWrites checks that none of the user's objects was written.
func (w wire) expectNoWrites() {
	w.t.Helper()
	for _, request := range w.Log {
		if !isRead(request.Op) && !isOwn(request.Key) && request.Op != "DeleteObjects" {
			w.t.Errorf("unexpected write: %+v", request)
			return
		}
	}
}

func (w wire) expectOnlyReads() {
	w.t.Helper()
	for op := range w.ByOp {
		if !isRead(op) {
			w.t.Errorf("unexpected %s among %v", op, w.ByOp)
		}
	}
}

var (
	slowDown       = proxy.Fault{Status: http.StatusServiceUnavailable, Code: "SlowDown"}
	accessDenied   = proxy.Fault{Status: http.StatusForbidden, Code: "AccessDenied"}
	notImplemented = proxy.Fault{Status: http.StatusNotImplemented, Code: "NotImplemented"}
)

// always gives the fault to the given operations, or to all if none is given.
func always(fault proxy.Fault, ops ...string) proxy.Hook {
	return func(r *proxy.Request) proxy.Fault {
		if len(ops) == 0 || slices.Contains(ops, r.Op) {
			return fault
		}
		return proxy.Fault{}
	}
}

// sparingOwn applies a hook to all but treehaul's own objects.
func sparingOwn(hook proxy.Hook) proxy.Hook {
	return func(r *proxy.Request) proxy.Fault {
		if isOwn(r.Key) {
			return proxy.Fault{}
		}
		return hook(r)
	}
}

// firstTry applies a hook to each request, but not to its retries.
func firstTry(hook proxy.Hook) proxy.Hook {
	var seen sync.Map
	return func(r *proxy.Request) proxy.Fault {
		// A retried range may start further on, but ends at the same byte.
		_, rangeEnd, _ := strings.Cut(r.Header.Get("Range"), "-")
		query := r.URL.Query()
		id := fmt.Sprintln(r.Op, r.Key, query.Get("partNumber"), query.Get("continuation-token"), rangeEnd)
		if _, retry := seen.LoadOrStore(id, true); retry {
			return proxy.Fault{}
		}
		return hook(r)
	}
}

// before runs act once, ahead of the first such operation on a user's object.
// Others of the kind wait until it is done.
func before(op string, act func()) proxy.Hook {
	act = sync.OnceFunc(act)
	return sparingOwn(func(r *proxy.Request) proxy.Fault {
		if r.Op == op {
			act()
		}
		return proxy.Fault{}
	})
}
