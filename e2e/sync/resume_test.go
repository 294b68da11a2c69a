//go:build unix

package sync_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

const (
	// A transfer of resumeSize is stopped after its two full parts, at 80%.
	resumeSize  = 40 * mib
	stoppedAt   = 32 * mib
	resumeLimit = resumeSize * 35 / 100
)

// beyondStop gives a fault to the content past stoppedAt, in either direction.
func beyondStop(action proxy.Action) proxy.Hook {
	return sparingOwn(func(r *proxy.Request) proxy.Fault {
		if part, _ := strconv.Atoi(r.URL.Query().Get("partNumber")); r.Op == "UploadPart" && part > 2 {
			return proxy.Fault{Up: proxy.BodyFault{Action: action}}
		}
		var first int64
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &first) // no range starts at 0
		if r.Op == "GetObject" {
			return proxy.Fault{Down: proxy.BodyFault{At: max(0, stoppedAt-first), Action: action}}
		}
		return proxy.Fault{}
	})
}

// interrupt stops the transfer of a new file "big" at 80% with a signal.
func (r *rig) interrupt(signal os.Signal) {
	r.t.Helper()
	r.writeRandom("big", 1, resumeSize)
	r.hook(beyondStop(proxy.Stall))
	process := r.Start(r.prepare()...)
	await(r.t, "the first two parts", func() bool {
		w := r.wire()
		return w.content() >= stoppedAt && (w.ByOp["UploadPart"] == 0 || w.succeeded("UploadPart") == 2)
	})
	time.Sleep(time.Second) // for it to take in what the proxy has passed on
	process.Signal(signal)
	if result := process.Wait(); signal == os.Interrupt {
		result.Expect(130)
	}
	r.hook(nil)
	if _, published := snapshot(r.t, r.dst.view(), 0)["big"]; published {
		r.t.Fatal("the unfinished file was published")
	}
}

func (r *rig) expectFinished() {
	r.t.Helper()
	r.expectMirrored()
	if left := r.bucket.Uploads(); len(left) > 0 {
		r.t.Errorf("uploads were left open: %q", left)
	}
}

func TestAKilledTransferResumes(t *testing.T) {
	bothWays(t, func(_ *testing.T, r *rig) {
		r.interrupt(os.Kill)
		r.sync("--delete").expect(counts{Created: 1})
		r.wire().expectAtMost(resumeLimit)
		r.expectFinished()
		r.expectSettled()
	})
}

func TestATransferResumesAfterCtrlC(t *testing.T) {
	onRoutes(t, []route{upload, download, foreign}, func(_ *testing.T, r *rig) {
		r.interrupt(os.Interrupt)
		r.sync()
		r.wire().expectAtMost(resumeLimit)
		r.expectFinished()
	})
}

func TestATransferResumesAfterADeadLink(t *testing.T) {
	onRoutes(t, []route{upload, download}, func(_ *testing.T, r *rig) {
		r.writeRandom("big", 1, resumeSize)
		r.hook(beyondStop(proxy.Reset))
		r.try().Expect(1)
		r.hook(nil)
		r.sync()
		r.wire().expectAtMost(resumeLimit)
		r.expectFinished()
	})
}

func TestResumeChecksTheFinishedParts(t *testing.T) {
	t.Parallel()
	damagePartialFile := func(r *rig) {
		for name, entry := range snapshot(r.t, r.dst.view(), trees.Data) {
			if strings.HasPrefix(name, tempPrefix) && entry.Size >= stoppedAt {
				r.dst.tamper(name)
				return
			}
		}
		r.t.Fatal("there is no partial file")
	}
	editUnseen := func(r *rig) { r.must(trees.FlipByte(r.path("big"), mib)) }
	rewrite := func(r *rig) { r.writeRandom("big", 2, 17*mib) }
	vanish := func(r *rig) { r.remove("big"); r.write(tree{"other": "x"}) }
	type meanwhile struct {
		route  route
		change func(*rig)
	}
	onCases(t, map[string]meanwhile{
		"source edited, size and mtime kept": {upload, editUnseen},
		"source rewritten":                   {upload, rewrite},
		"source removed":                     {upload, vanish},
		"upload expired":                     {upload, (*rig).abortUploads},
		"object edited":                      {foreign, editUnseen},
		"object removed":                     {download, vanish},
		"partial file damaged":               {download, damagePartialFile},
		"partial file damaged, no manifest":  {foreign, damagePartialFile},
	}, func(t *testing.T, c meanwhile) {
		r := c.route.open(t)
		r.interrupt(os.Kill)
		c.change(r)
		r.sync()
		r.expectFinished()
	})
}

func (r *rig) abortUploads() {
	client := r.bucket.Server.Client
	list, err := client.ListMultipartUploads(r.t.Context(), &s3.ListMultipartUploadsInput{Bucket: &r.bucket.Name})
	r.must(err)
	for _, open := range list.Uploads {
		_, err := client.AbortMultipartUpload(r.t.Context(), &s3.AbortMultipartUploadInput{Bucket: &r.bucket.Name, Key: open.Key, UploadId: open.UploadId})
		r.must(err)
	}
}

func TestOthersUploadsAreLeftAlone(t *testing.T) {
	onServers(t, copyingServers, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		theirs := []string{r.remote().key("big"), r.remote().key("theirs")}
		for _, key := range theirs {
			_, err := r.bucket.Server.Client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: &r.bucket.Name, Key: aws.String(key)})
			testkit.Must(t, err)
		}
		r.interrupt(os.Kill)
		r.writeRandom("big", 2, 17*mib)
		r.sync("--delete")
		r.expectMirrored()
		if left := slices.Sorted(slices.Values(r.bucket.Uploads())); !slices.Equal(left, theirs) {
			t.Errorf("the open uploads are %q, want %q", left, theirs)
		}
	})
}

func TestAnUploadStartsOverIfItsPartsCannotBeListed(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.interrupt(os.Kill)
	r.hook(always(accessDenied, "ListParts", "ListMultipartUploads"))
	r.sync()
	r.expectFinished()
}
