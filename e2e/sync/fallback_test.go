package sync_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// equalPartsOnly refuses to complete an upload that has copied parts, as a
// server does that wants all parts but the last of one size.
func equalPartsOnly() proxy.Hook {
	var uneven sync.Map
	return func(r *proxy.Request) proxy.Fault {
		id := r.URL.Query().Get("uploadId")
		if r.Op == "UploadPartCopy" {
			uneven.Store(id, true)
		}
		if _, refused := uneven.Load(id); refused && r.Op == "CompleteMultipartUpload" {
			return proxy.Fault{Status: http.StatusBadRequest, Code: "InvalidPart"}
		}
		return proxy.Fault{}
	}
}

func TestWithoutServerSideCopiesItUploadsAndSaysSoOnce(t *testing.T) {
	t.Parallel()
	archived := proxy.Fault{Status: http.StatusForbidden, Code: "InvalidObjectState"}
	type limitation struct {
		server service.S3Kind
		hook   proxy.Hook
	}
	onCases(t, map[string]limitation{
		"rclone serve s3":   {service.Rclone, nil},
		"no UploadPartCopy": {service.Versity, always(notImplemented, "UploadPartCopy")},
		"equal parts only":  {service.Versity, equalPartsOnly()},
		"archived":          {service.Versity, always(archived, "UploadPartCopy", "CopyObject")},
		"cannot read":       {service.Versity, always(accessDenied, "GetObject", "HeadObject", "UploadPartCopy", "CopyObject")},
	}, func(t *testing.T, c limitation) {
		r := uploadRig(t, c.server)
		names := []string{"one", "two"}
		for i, name := range names {
			r.writeRandom(name, uint64(i), 12*mib)
		}
		r.writeRandom("old-name", 9, 100*kib)
		r.sync()
		for _, name := range names {
			r.must(trees.FlipByte(r.path(name), 11*mib))
		}
		r.rename("old-name", "new-name")
		r.hook(c.hook)
		r.ForgetCache()
		r.sync("--delete").expect(counts{Created: 1, Updated: 2, Deleted: 1}).expectNotes(1)
		r.expectMirrored()
		r.wire().expectUploadsEnded()
		r.expectSettled("--delete")
	})
}

func TestAnOldObjectThatChangesMidDeltaIsNotMixedIn(t *testing.T) {
	onServers(t, copyingServers, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		r.syncBigThenEdit()
		r.hook(before("UploadPartCopy", func() { r.dst.write(tree{"big": string(trees.Bytes(7, bigSize))}) }))
		r.sync().expectNotes(1)
		r.expectMirrored()
		r.expectSettled()
	})
}

func TestAReusedObjectThatChangesMidDeltaIsNotMixedIn(t *testing.T) {
	onServers(t, copyingServers, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		r.syncBigThenEdit()
		earlier := r.dst
		r.dst = earlier.sibling("next")
		r.hook(before("UploadPartCopy", func() { earlier.write(tree{"big": string(trees.Bytes(7, bigSize))}) }))
		r.sync("--reuse", earlier.arg())
		r.expectMirrored()
	})
}

func TestACopysSourceThatChangesOrGoesIsNotUsed(t *testing.T) {
	onServers(t, servers, func(t *testing.T, kind service.S3Kind) {
		onCases(t, map[string]func(place){
			"changes": func(p place) { p.tamper("old") },
			"goes":    func(p place) { p.remove("old") },
		}, func(t *testing.T, change func(place)) {
			r := uploadRig(t, kind)
			r.writeRandom("old", 1, 100*kib)
			r.sync()
			r.rename("old", "new")
			r.hook(before("CopyObject", func() { change(r.dst) }))
			r.sync("--delete")
			r.expectMirrored()
		})
	})
}
