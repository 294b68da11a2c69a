package sync_test

import (
	"bytes"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func midBody(action proxy.Action) proxy.BodyFault {
	return proxy.BodyFault{At: 50 * kib, Action: action}
}

// writeEveryKindOfTransfer needs a plain upload, a multipart one and a server-side copy.
func (r *rig) writeEveryKindOfTransfer() {
	r.writeRandom("small", 1, 100*kib)
	r.writeRandom("twin", 1, 100*kib)
	r.writeRandom("large", 2, 16*mib+100*kib)
}

func TestPassingFaultsAreRetried(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		hook   proxy.Hook
		routes []route
	}{
		"503":          {always(slowDown), []route{upload, download}},
		"500":          {always(proxy.Fault{Status: http.StatusInternalServerError, Code: "InternalError"}), []route{upload}},
		"reply lost":   {always(proxy.Fault{DropReply: true}), []route{upload, download}},
		"reset up":     {always(proxy.Fault{Up: midBody(proxy.Reset)}), []route{upload}},
		"reset down":   {always(proxy.Fault{Down: midBody(proxy.Reset)}), []route{download, foreign}},
		"stall up":     {always(proxy.Fault{Up: midBody(proxy.Stall)}), []route{upload}},
		"stall down":   {always(proxy.Fault{Down: midBody(proxy.Stall)}), []route{download}},
		"listing cut":  {always(proxy.Fault{Down: proxy.BodyFault{At: 200, Action: proxy.Reset}}, "ListObjects"), []route{download}},
		"error in 200": {always(proxy.Fault{Status: http.StatusOK, Code: "InternalError"}, "CopyObject", "CompleteMultipartUpload"), []route{upload}},
	} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, c.routes, func(_ *testing.T, r *rig) {
				r.writeEveryKindOfTransfer()
				r.dst.write(tree{"extra": "x"})
				r.hook(firstTry(c.hook))
				flags := []string{"--delete"}
				if strings.HasPrefix(name, "stall") {
					flags = append(flags, "--stall-timeout", "2s")
				}
				r.sync(flags...).expect(counts{Created: 3, Deleted: 1})
				r.expectMirrored()
				r.hook(nil)
				r.expectSettled()
			})
		})
	}
}

func TestBytesDamagedOnTheWayUpAreNeverKept(t *testing.T) {
	onServers(t, copyingServers, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		r.writeEveryKindOfTransfer()
		r.hook(firstTry(always(proxy.Fault{Up: midBody(proxy.Corrupt)})))
		r.sync()
		r.expectMirrored()
	})
}

func TestBytesDamagedOnTheWayDownAreNeverPublished(t *testing.T) {
	onRoutes(t, []route{download, foreign}, func(_ *testing.T, r *rig) {
		r.writeRandom("small", 1, 100*kib)
		r.writeRandom("large", 2, 17*mib)
		r.dst.write(tree{"small": "old"})
		var offset atomic.Int64
		r.hook(func(req *proxy.Request) proxy.Fault {
			return always(proxy.Fault{Down: proxy.BodyFault{At: 50*kib + offset.Add(1), Action: proxy.Corrupt}}, "GetObject")(req)
		})
		r.syncExpecting(1).expectError("small", "").expectError("large", "")
		r.expectHolds(tree{"small": "old"})
		r.hook(nil)
		r.sync()
		r.expectMirrored()
	})
}

func TestOneFailingObjectStopsDeletionButNotTheRest(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]proxy.Fault{"denied": accessDenied, "503 for ever": slowDown} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, []route{upload, download}, func(_ *testing.T, r *rig) {
				r.write(tree{"cursed": "newer", "rest": "done"})
				r.dst.write(tree{"cursed": "old", "extra": "stays"})
				r.hook(func(req *proxy.Request) proxy.Fault {
					if strings.HasSuffix(req.Key, "cursed") {
						return fault
					}
					return proxy.Fault{}
				})
				r.syncExpecting(1, "--delete").expectError("cursed", "")
				r.expectHolds(tree{"cursed": "old", "extra": "stays", "rest": "done"})
				r.hook(nil)
				r.sync("--delete")
				r.expectMirrored()
			})
		})
	}
}

func TestAKeyThatCannotBeDeletedIsReported(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.write(tree{"file": "x"})
	r.dst.write(tree{"locked": "1", "loose": "2"})
	refusal := "<Error><Key>" + r.remote().key("locked") + "</Key><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
	r.hook(always(proxy.Fault{EditReply: func(reply *http.Response) error {
		return proxy.EditBody(reply, func(body []byte) []byte {
			return bytes.Replace(body, []byte("</DeleteResult>"), []byte(refusal+"</DeleteResult>"), 1)
		})
	}}, "DeleteObjects"))
	r.syncExpecting(1, "--delete").expect(counts{Created: 1, Deleted: 1}).expectError("locked", "denied")
}

func TestASourceThatShrinksOrVanishesMidUpload(t *testing.T) {
	t.Parallel()
	onCases(t, map[string]func(path string) error{
		"shrinks":   func(path string) error { return os.Truncate(path, 17*mib) },
		"vanishes":  os.Remove,
		"is edited": func(path string) error { return trees.FlipByte(path, 0) },
	}, func(t *testing.T, change func(string) error) {
		r := upload.open(t)
		r.dst.write(tree{"large": "old"})
		r.writeRandom("large", 1, 33*mib)
		r.hook(before("UploadPart", func() {
			if err := change(r.path("large")); err != nil {
				t.Error(err)
			}
		}))
		if result := r.try(); result.Code == 0 {
			r.expectMirrored() // it was read again
		} else {
			expectStderr(t, result.Expect(1), "large")
			r.expectHolds(tree{"large": "old"})
		}
		r.wire().expectUploadsEnded()
	})
}

func TestAnObjectReplacedMidDownloadIsNeverMixed(t *testing.T) {
	t.Parallel()
	const size = 33 * mib
	replacement := string(trees.Bytes(2, size))
	onCases(t, map[string]func(*testing.T) *rig{
		"with a manifest":    download.open,
		"without a manifest": foreign.open,
		"conditions ignored": func(t *testing.T) *rig { return foreignRig(t, service.Rclone) },
	}, func(t *testing.T, open func(*testing.T) *rig) {
		r := open(t)
		r.writeRandom("large", 1, size)
		// The first range comes from the old object and all others from the new one.
		var gets atomic.Int64
		replaced := make(chan struct{})
		r.hook(sparingOwn(func(req *proxy.Request) proxy.Fault {
			if req.Op != "GetObject" {
				return proxy.Fault{}
			} else if gets.Add(1) > 1 {
				<-replaced
				return proxy.Fault{}
			}
			return proxy.Fault{EditReply: func(reply *http.Response) error {
				defer close(replaced)
				defer r.remote().write(tree{"large": replacement})
				return proxy.EditBody(reply, func(body []byte) []byte { return body })
			}}
		}))
		result := r.try("--stall-timeout", "1m")
		got, published := testkit.Read(t, r.dst.view())["large"]
		if !published {
			expectStderr(t, result.Expect(1), "large")
		} else if got != replacement && got != string(trees.Bytes(1, size)) {
			t.Errorf("a mixed file was published by %v", result)
		}
		r.Run("sync", r.source, r.dst.arg()).Expect(0)
		r.expectHolds(tree{"large": replacement})
	})
}
