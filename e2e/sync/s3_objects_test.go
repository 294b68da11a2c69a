package sync_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// rclone runs rclone against the rig's server, which it calls "remote:".
func (r *rig) rclone(args ...string) []byte {
	r.t.Helper()
	cmd := exec.Command(testkit.Need(r.t, "rclone"), args...)
	cmd.Env = append(r.bucket.Server.Env(), "RCLONE_CONFIG="+os.DevNull, "HOME="+r.Dir,
		"RCLONE_CONFIG_REMOTE_TYPE=s3", "RCLONE_CONFIG_REMOTE_PROVIDER=Other", "RCLONE_CONFIG_REMOTE_ENV_AUTH=true",
		"RCLONE_CONFIG_REMOTE_ENDPOINT="+r.bucket.Server.Endpoint)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("rclone %q: %v\n%s", args, err, &stderr)
	}
	return output
}

func (r *rig) rcloneRemote() string { return "remote:" + r.bucket.Name + "/" + r.remote().name }

func (r *rig) contentType(name string) string {
	r.t.Helper()
	head, err := r.bucket.Server.Client.HeadObject(r.t.Context(), &s3.HeadObjectInput{Bucket: &r.bucket.Name, Key: aws.String(r.remote().key(name))})
	r.must(err)
	return aws.ToString(head.ContentType)
}

func TestATreeComesBackFromEveryServer(t *testing.T) {
	onServers(t, servers, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		r.writeSample()
		if kind == service.Rclone { // which cannot store directory markers
			r.remove("vacant", "private")
		}
		r.writeRandom("a/large", 1, 17*mib)
		r.sync()
		r.expectMirrored()
		r.ForgetCache()
		r.expectSettled("--delete")
		r.ForgetCache()
		r.Run("sync", r.dst.arg(), "back").Expect(0)
		testkit.ExpectSame(t, r.src, r.Path("back"), trees.Data|trees.Modes|trees.FileTimes)
	})
}

func TestAServerWithoutMarkersStillGetsEveryFile(t *testing.T) {
	t.Parallel()
	r := uploadRig(t, service.Rclone)
	r.write(tree{"private/key": "secret", "vacant/": ""})
	r.must(os.Chmod(r.path("private"), 0o700))
	r.sync().expect(counts{Created: 1}).expectNotes(1)
	r.expectSettled("--delete")
	r.expectHolds(tree{"private/key": "secret"})
	if own := r.bucket.Keys(r.remote().key(ownDir)); len(own) != 1 {
		t.Errorf("want only the manifest, got %q", own)
	}
}

// SeaweedFS is left out: see TestSyncConvergesOnSeaweedFS.
func TestFilesAndDirectoriesReplaceEachOther(t *testing.T) {
	onServers(t, []service.S3Kind{service.Versity, service.Rclone}, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		for _, next := range []tree{{"x/a/b/file": "1", "x/top": "2"}, {"x": "file"}, {"x/inner": "3"}, {"x": "-> elsewhere"}} {
			r.remove("x")
			r.write(next)
			r.sync("--delete")
			r.expectMirrored()
		}
	})
}

func TestTheBucketHoldsPlainObjects(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.writeSample()
	r.sync()
	want := []string{
		"README", "a/b/c/d/e/deep.json", "a/dangling", "a/to-directory", "bin/run", "empty-file", "link",
		"private/", "private/key", "vacant/within/",
	}
	if got := r.remote().names(); !slices.Equal(got, want) {
		t.Errorf("the objects are %q, want %q", got, want)
	}
	if others := slices.DeleteFunc(r.bucket.Keys(""), func(key string) bool { return !isOwn(key) }); !slices.Equal(others, []string{r.remote().key(manifest)}) {
		t.Errorf("treehaul's own objects are %q", others)
	}
	if _, metadata := r.bucket.Get(r.remote().key("README")); metadata["mode"] != "100644" || metadata["mtime"] != "1234567890.123456789" {
		t.Errorf("the metadata is %v", metadata)
	}
}

func TestRcloneAndTreehaulReadEachOthersMetadata(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	mtime := time.Unix(1_234_567_890, 120_000_000)
	r.write(tree{"tool": "#!/bin/sh\n"})
	r.must(os.Chmod(r.path("tool"), 0o750))
	r.must(os.Chtimes(r.path("tool"), time.Time{}, mtime))
	r.sync()
	var listed []struct {
		ModTime  time.Time
		Metadata map[string]string
	}
	r.must(json.Unmarshal(r.rclone("lsjson", "--metadata", r.rcloneRemote()+"/tool"), &listed))
	if len(listed) != 1 || !listed[0].ModTime.Equal(mtime) || listed[0].Metadata["mode"] != "100750" {
		t.Errorf("rclone sees %+v", listed)
	}

	r.rclone("copy", "--metadata", r.src, r.rcloneRemote()+"-by-rclone")
	r.Run("sync", r.dst.arg()+"-by-rclone", "back").Expect(0)
	testkit.ExpectSame(t, r.src, r.Path("back"), trees.Data|trees.Modes|trees.FileTimes)
}

func TestContentTypeFollowsTheExtension(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	want := map[string]string{"index.html": "text/html", "a.CSS": "text/css", "app.wasm": "application/wasm", "data": "application/octet-stream"}
	for name := range want {
		r.write(tree{name: name})
	}
	r.writeRandom("large.pdf", 1, 17*mib)
	r.writeRandom("image.png", 2, 100*kib)
	r.sync()
	// Neither a server-side copy nor a new mode may lose or carry over a type.
	r.rename("image.png", "image.gif")
	r.must(os.Chmod(r.path("index.html"), 0o600))
	r.sync("--delete")
	want["large.pdf"], want["image.gif"] = "application/pdf", "image/gif"
	for name, mediaType := range want {
		if got := r.contentType(name); !strings.HasPrefix(got, mediaType) {
			t.Errorf("%s has type %q, want %q", name, got, mediaType)
		}
	}
}

func TestStorageClassAndKMSKeyGoWithEveryWrite(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.writeRandom("small", 1, 100*kib)
	r.writeRandom("twin", 1, 100*kib)
	r.writeRandom("large", 2, 17*mib)
	var writes atomic.Int64
	r.hook(func(req *proxy.Request) proxy.Fault {
		if req.Op == "PutObject" || req.Op == "CopyObject" || req.Op == "CreateMultipartUpload" {
			const sse = "X-Amz-Server-Side-Encryption"
			if req.Header.Get(sse) != "aws:kms" || req.Header.Get(sse+"-Aws-Kms-Key-Id") != "alias/builds" {
				t.Errorf("%s %s is not encrypted with the key", req.Op, req.Key)
			}
			if !isOwn(req.Key) {
				writes.Add(1)
				if class := req.Header.Get("X-Amz-Storage-Class"); class != "STANDARD_IA" {
					t.Errorf("%s %s has class %q", req.Op, req.Key, class)
				}
			}
		}
		return proxy.OpaqueETags(req)
	})
	r.sync("--storage-class", "STANDARD_IA", "--sse-kms-key", "alias/builds")
	if writes.Load() != 3 {
		t.Errorf("%d objects were written, want 3", writes.Load())
	}
	r.expectMirrored()
}

func TestTheWholeBucketIsADestination(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.writeSample()
	r.Run("sync", "src", "s3://"+r.bucket.Name).Expect(0)
	if content, _ := r.bucket.Get("README"); content != sample["README"] {
		t.Errorf("README holds %q", content)
	}
	parseReport(t, r.Run("sync", "--json", "--delete", "src", r.bucket.URL("")).Expect(0)).expect(counts{Unchanged: sampleEntries})
	r.Run("sync", "s3://"+r.bucket.Name, "back").Expect(0)
	testkit.ExpectSame(t, r.src, r.Path("back"), r.keeps)
}

func TestRequestsOverlapToHideLatency(t *testing.T) {
	onRoutes(t, []route{upload, download}, func(t *testing.T, r *rig) {
		for i := range uint64(64) {
			r.writeRandom("dir/"+strings.Repeat("f", int(i)+1), i, 100)
		}
		r.hook(sparingOwn(always(proxy.Fault{Delay: time.Second}, "PutObject", "GetObject")))
		r.sync()
		if w := r.wire(); w.MaxInFlight < 32 || w.Requests > 64+10 {
			t.Errorf("%d requests were in flight at most, of %v", w.MaxInFlight, w.ByOp)
		}
	})
}
