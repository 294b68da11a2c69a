//go:build linux

package ship_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

type shipReport struct {
	Bucket *struct{ Created, Updated, Deleted int }
	Image  *imageReport
	Deploy *deployReport
}

func (r *rig) ship(code int, args ...string) shipReport {
	r.t.Helper()
	return testkit.JSON[shipReport](r.Run(append([]string{"ship", "build", "--json"}, args...)...).Expect(code))
}

func (r *rig) newBucket() *testkit.Bucket {
	bucket := testkit.NewBucket(r.t, service.Versity)
	r.Env = append(r.Env, bucket.Env()...)
	return bucket
}

// exampleFile returns a file of examples/, with each old text replaced by the new one after it.
func exampleFile(t *testing.T, name string, oldNew ...string) string {
	text, err := os.ReadFile(filepath.Join("../../examples", name))
	testkit.Must(t, err)
	return strings.NewReplacer(oldNew...).Replace(string(text))
}

// install puts a program where the rig's runs find it.
func (r *rig) install(name, content string) {
	r.write("..", testkit.Tree{"bin/" + name: content})
	testkit.Must(r.t, os.Chmod(r.Path("../bin/"+name), 0o755))
	r.Env = append(r.Env, "PATH="+r.Path("../bin")+":"+filepath.Dir(testkit.Binary(r.t))+":"+os.Getenv("PATH"))
}

func TestShipFromBuildToReply(t *testing.T) {
	h := newHost(newRig(t))
	bucket := h.newBucket()
	h.write("build", testkit.Tree{".env": "KEY=1", "treehaul.toml": exampleFile(t, "gameserver/treehaul.toml", "127.0.0.1:5000", h.host, "127.0.0.1:7777", h.addr, "podman:arena", "podman:game") +
		fmt.Sprintf("bucket = %q\nenv = 'LISTEN=%s'\n", bucket.URL("game"), h.addr)})
	h.setMotd("one")
	h.fails(2, []string{"ship", "build", "--entrypoint", ""}, "no program to run")
	equal(t, "a dry run", h.ship(0, "--dry-run").Deploy.Status, "planned")
	equal(t, "written by a dry run", fmt.Sprint(bucket.Keys(""), h.uploaded()), "[] 0")

	equal(t, "files synced", h.ship(0).Bucket.Created, 2)
	h.expectReply("one")
	started := h.startedAt()
	h.ForgetCache()
	equal(t, "an unchanged build", h.ship(0).Deploy.Status, "unchanged")
	equal(t, "the container", h.startedAt(), started)

	h.setMotd("two")
	changed := h.ship(0)
	equal(t, "files and layers sent", fmt.Sprint(changed.Bucket.Updated, changed.Image.layersSent()), "1 1")
	h.expectReply("two")
	equal(t, "the bucket's image", h.image(bucket.URL("game"), "oci:out", "--entrypoint", "./server", "--port", "7777/udp", "--env", "LISTEN="+h.addr).Digest, changed.Image.Digest)

	h.setMotd("")
	h.fails(1, []string{"ship", "build"}, "such as motd.txt; --delete", "open motd.txt: no such file", "was put back")
	h.expectReply("two")
}

func TestFailedStepStopsTheLaterOnes(t *testing.T) {
	r := newRig(t)
	bucket, hook := r.newBucket(), newReceiver(t, "200")
	r.Env = append(r.Env, "TREEHAUL_WEBHOOK_SECRET=hook-secret")
	r.write("build", testkit.Tree{"server": "x"})
	all := []string{"--bucket", bucket.URL("game"), "--image", r.ref("game:1"), "--to", hook.url}

	r.ship(2, append(all, "--entrypoint", "missing")...)
	r.ship(1, append(all, "--to", "podman:game")...)
	equal(t, "keys after a failed check", len(bucket.Keys("")), 0)

	refuse := func(op string) proxy.Hook {
		return func(request *proxy.Request) proxy.Fault {
			if request.Op == op {
				return proxy.Fault{Status: http.StatusForbidden, Code: "AccessDenied"}
			}
			return proxy.Fault{}
		}
	}
	bucket.Proxy.SetHook(refuse("PutObject"))
	equal(t, "the image after a failed sync", r.ship(1, all...).Image, nil)
	bucket.Proxy.SetHook(nil)
	r.proxy.SetHook(refuse(http.MethodPost))
	equal(t, "the deployment after a failed push", r.ship(1, all...).Deploy, nil)
	keys, _ := hook.heard()
	equal(t, "tag and calls", fmt.Sprint(r.tagged("game", "1"), len(keys)), "0")

	r.proxy.SetHook(nil)
	r.ship(0, all...)
	_, bodies := hook.heard()
	mentions(t, bodies[0], bucket.URL("game"), r.tagged("game", "1"))
}

func TestBucketAndImageHoldTheSameBytes(t *testing.T) {
	changes := map[string]func(*rig, *testkit.Bucket) error{
		"edit":       func(r *rig, _ *testkit.Bucket) error { return trees.FlipByte(r.Path("build/a"), 0) },
		"addition":   func(r *rig, _ *testkit.Bucket) error { return os.WriteFile(r.Path("build/c"), nil, 0o644) },
		"removal":    func(r *rig, _ *testkit.Bucket) error { return os.Remove(r.Path("build/a")) },
		"the bucket": func(_ *rig, b *testkit.Bucket) error { b.Put("game/a", "theirs", nil); return nil },
	}
	for _, cache := range []string{"cache", "no cache"} {
		for name, change := range changes {
			t.Run(cache+", "+name, func(t *testing.T) {
				r := newRig(t)
				bucket := r.newBucket()
				r.write("build", testkit.Tree{"a": "ours!!", "b": "x", "link": "-> a"})
				if cache == "no cache" {
					testkit.Must(t, os.WriteFile(r.CacheDir, []byte("a file in the cache's place"), 0o644))
				}
				// The manifest is the last thing that a sync writes.
				var once sync.Once
				bucket.Proxy.SetHook(func(request *proxy.Request) proxy.Fault {
					if request.Op == "PutObject" && strings.HasSuffix(request.Key, "/manifest") {
						once.Do(func() { equal(t, "the change", change(r, bucket), nil) })
					}
					return proxy.Fault{}
				})
				args := []string{"--bucket", bucket.URL("game"), "--image", r.ref("game:1"), "--delete"}
				r.fails(1, append([]string{"ship", "build"}, args...), "the bucket and the tree differ")
				equal(t, "the tag", r.tagged("game", "1"), "")
				equal(t, "digest", r.ship(0, args...).Image.Digest, r.image(bucket.URL("game"), "oci:out").Digest)
			})
		}
	}
}

func TestShipWithCredentialsThatCannotRead(t *testing.T) {
	r := newRig(t)
	bucket := r.newBucket()
	r.write("build", testkit.Tree{"small": "x", "empty": "", "link": "-> small"})
	testkit.Must(t, trees.WriteFile(r.Path("build/big"), 1, 40<<20))
	bucket.Proxy.SetHook(func(request *proxy.Request) proxy.Fault {
		if request.Op == "GetObject" || request.Op == "HeadObject" {
			return proxy.Fault{Status: http.StatusForbidden, Code: "AccessDenied"}
		}
		return proxy.Fault{}
	})
	equal(t, "digest", r.ship(0, "--bucket", bucket.URL("game"), "--image", r.ref("game:1")).Image.Digest, r.tagged("game", "1"))
}

func TestShipHashesTheTreeOnce(t *testing.T) {
	r := newRig(t)
	const size = 32 << 20
	testkit.Must(t, trees.WriteFile(r.Path("build/big"), 1, size))
	args := []string{"--bucket", r.newBucket().URL("game"), "--image", r.ref("game:1")}
	r.ship(0, args...)
	r.ForgetCache()
	// A shell's counts include those of the commands that it has waited for.
	r.Wrapper = []string{"sh", "-c", `"$@" && cat /proc/$$/io >io`, "sh"}
	r.ship(0, args...)
	var read int
	_, err := fmt.Sscanf(testkit.Read(t, r.Dir)["io"], "rchar: %d", &read)
	if err != nil || read < size || read > size*5/4 {
		t.Errorf("read %d bytes for a tree of %d (%v)", read, size, err)
	}
}

func TestCIRecipe(t *testing.T) {
	r := newRig(t)
	hook := newReceiver(t, "200", `200 {"status":"failed"}`, "200")
	r.install("ship.sh", exampleFile(t, "ci/ship.sh"))
	r.Env = append(r.Env, "TREEHAUL_WEBHOOK_SECRET=hook-secret")
	r.write(".", testkit.Tree{"build/server": "one", "treehaul.toml": fmt.Sprintf("bucket = %q\nto = %q\n", r.newBucket().URL("game"), hook.url)})
	r.tool("sh", "../bin/ship.sh", "build", r.ref("game"), "c1")
	equal(t, "latest", r.tagged("game", "latest"), r.tagged("game", "c1"))
	r.write("build", testkit.Tree{"server": "two"})
	r.tool("sh", "-c", `! sh ../bin/ship.sh build "$0" c2`, r.ref("game"))
	equal(t, "latest after a build that failed", r.tagged("game", "latest"), r.tagged("game", "c1"))
}

func TestHostingProviderRecipe(t *testing.T) {
	h := newHost(startRig(t, true))
	hookAddr := testkit.UnusedAddr(t)
	local := []string{"https://deploy.example.com", "http://" + hookAddr, "deploy.example.com", hookAddr, "registry.example.com", h.host, `"studio"`, `"` + service.RegistryUser + `"`}
	h.install("docker-credential-example", exampleFile(t, "provider/docker-credential-example", local...))
	h.install("provider", string(example(t, "provider")))
	provider, err := service.Start(t.Context(), service.Spec{
		Program: h.Path("../bin/provider"), Dir: h.Dir, Ready: service.Listening(hookAddr),
		Env: append(h.Environ(), "CUSTOMER_TOKEN="+service.RegistryPassword, "EXAMPLE_TOKEN="+service.RegistryPassword),
		Args: []string{
			"-listen", hookAddr, "-repository", h.ref("studio/game"), "--",
			"--to", "podman:game", "--network", "host", "--env", "LISTEN=" + h.addr, "--health", "udp://" + h.addr, "--credential-helper", "example",
		},
	})
	testkit.Must(t, err)
	t.Cleanup(provider.Stop)

	// The customer has the two files and a token, and no way to the provider's podman.
	h.write("build", testkit.Tree{"treehaul.toml": exampleFile(t, "provider/treehaul.toml", local...)})
	h.Env = append(h.Env, "CONTAINER_HOST=unix://"+h.Path("none.sock"), "DOCKER_HOST=unix://"+h.Path("none.sock"), "EXAMPLE_TOKEN="+service.RegistryPassword)
	for _, motd := range []string{"one", "two"} {
		h.setMotd(motd)
		equal(t, "status", h.ship(0).Deploy.Status, "deployed")
		h.expectReply(motd)
	}
	started := h.startedAt()
	equal(t, "an unchanged build", h.ship(0).Deploy.Status, "unchanged")
	h.fails(1, []string{"ship", "build", "--image", h.ref("other/game")}, "not in your repository")
	h.write(".", testkit.Tree{"wrong": "guess"})
	h.fails(1, []string{"ship", "build", "--secret-file", "wrong"}, "the signature is wrong")
	equal(t, "the container", h.startedAt(), started)

	h.setMotd("")
	h.fails(1, []string{"ship", "build"}, "open motd.txt: no such file", "was put back")
	h.expectReply("two")
}

func TestIgnoreFileWidensNoInclude(t *testing.T) {
	r := newRig(t)
	bucket := r.newBucket()
	r.write("build", testkit.Tree{"a.pak": "x", "keep.log": "x", ".treehaulignore": "*.log\n!keep.log\n"})
	shipped := r.ship(0, "--bucket", bucket.URL("paks"), "--image", "oci:out", "--include", "*.pak")
	equal(t, "files synced", shipped.Bucket.Created, 1)
	r.Run("sync", "build", bucket.URL("all")).Expect(0)
	equal(t, "digest from a bucket", r.image(bucket.URL("all"), "oci:out", "--include", "*.pak").Digest, shipped.Image.Digest)
}
