//go:build linux

// Package ship_test runs image, deploy and ship against real registries, runtimes and clusters.
package ship_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// rig is the binary and a registry, which it reaches through a proxy.
type rig struct {
	*testkit.CLI
	t        *testing.T
	registry *service.Registry
	proxy    *proxy.Proxy
	host     string
}

func newRig(t *testing.T) *rig { return startRig(t, false) }

func startRig(t *testing.T, withAuth bool) *rig {
	t.Helper()
	t.Parallel()
	testkit.Need(t, "docker-registry")
	registry, err := service.StartRegistry(t.Context(), testkit.TempDir(t), withAuth)
	testkit.Must(t, err)
	t.Cleanup(registry.Stop)
	r := &rig{CLI: testkit.New(t), t: t, registry: registry, proxy: testkit.NewProxy(t, "http://"+registry.Host, proxy.Options{})}
	r.host = strings.TrimPrefix(r.proxy.URL, "http://")
	// Whatever a fault makes of a name, no default host, socket or cluster is reached.
	nowhere := "http://" + testkit.UnusedAddr(t)
	r.Env = []string{
		"HTTPS_PROXY=" + nowhere, "HTTP_PROXY=" + nowhere, "KUBECONFIG=" + r.Path("../kubeconfig"),
		"DOCKER_HOST=unix://" + r.Path("../none.sock"), "CONTAINER_HOST=unix://" + r.Path("../none.sock"),
	}
	testkit.Write(t, r.Path(".."), testkit.Tree{"kubeconfig": service.Kubeconfig(nowhere)})
	return r
}

func (r *rig) ref(name string) string { return r.host + "/" + name }

func (r *rig) write(dir string, tree testkit.Tree) {
	r.t.Helper()
	testkit.Write(r.t, r.Path(dir), tree)
}

type imageReport struct {
	Reference, Digest string
	Layers            int
	LayersReused      int   `json:"layers_reused"`
	BytesSent         int64 `json:"bytes_sent"`
	Errors            []testkit.PathError
}

func (i imageReport) layersSent() int { return i.Layers - i.LayersReused }

func (r *rig) image(args ...string) imageReport {
	r.t.Helper()
	return testkit.JSON[imageReport](r.Run(append([]string{"image", "--json"}, args...)...).Expect(0))
}

// fails runs the binary, and expects the status and each of the words on stderr.
func (r *rig) fails(code int, args []string, words ...string) testkit.Result {
	r.t.Helper()
	result := r.Run(args...).Expect(code)
	mentions(r.t, result.Stderr, words...)
	return result
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("no %q in:\n%s", word, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// tool runs another program in the rig's directory and environment.
func (r *rig) tool(program string, args ...string) string {
	r.t.Helper()
	cmd := exec.Command(testkit.Need(r.t, program), args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = r.Dir, r.Environ(), &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%s %q: %v\n%s", program, args, err, &stderr)
	}
	return string(out)
}

func transportOf(ref string) string {
	if strings.HasPrefix(ref, "127.") {
		return "docker://" + ref
	}
	return ref
}

// unpack returns the root file system that skopeo and umoci make of an image.
func (r *rig) unpack(ref string) string {
	r.t.Helper()
	testkit.NeedRoot(r.t)
	dir := testkit.TempDir(r.t)
	skopeoCopy := []string{"--insecure-policy", "copy", "-q", "--src-tls-verify=false"}
	if ref = transportOf(ref); strings.HasSuffix(r.t.Name(), "zstd") { // which umoci does not read
		r.tool("skopeo", append(skopeoCopy, "--dest-decompress", ref, "dir:"+dir+"/plain")...)
		ref = "dir:" + dir + "/plain"
	}
	r.tool("skopeo", append(skopeoCopy, ref, "oci:"+dir+"/layout:x")...)
	r.tool("umoci", "unpack", "--image", dir+"/layout:x", dir+"/bundle")
	return filepath.Join(dir, "bundle", "rootfs")
}

func inspect[T v1.Manifest | v1.ConfigFile](r *rig, ref string, flags ...string) (value T) {
	r.t.Helper()
	args := append([]string{"inspect", "--raw", "--tls-verify=false", transportOf(ref)}, flags...)
	testkit.Must(r.t, json.Unmarshal([]byte(r.tool("skopeo", args...)), &value))
	return value
}

// tagged is the digest under a tag in the registry's own storage, or empty.
func (r *rig) tagged(repository, tag string) string {
	link, _ := os.ReadFile(filepath.Join(r.registry.DataDir, "docker/registry/v2/repositories", repository, "_manifests/tags", tag, "current/link"))
	return string(link)
}

// uploaded is the size of the blobs that went through the proxy since its last Reset.
func (r *rig) uploaded() (bytes int64) {
	for _, request := range r.proxy.Stats().Log {
		if request.Op == "PUT" && strings.Contains(request.Key, "/blobs/") {
			bytes += request.BodyUp
		}
	}
	return bytes
}
