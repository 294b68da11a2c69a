package compat_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
)

type builtImage struct {
	Digest       string
	Layers       int
	LayersReused int `json:"layers_reused"`
}

// withSampleImage adds the tree that the layout's two tags were built from.
func withSampleImage(t *testing.T) *testkit.CLI {
	c := withSample(t, "image-v1")
	testkit.Write(t, c.Path("tree"), testkit.Tree{
		"start.sh": "#!/bin/sh\n", "motd.txt": "Welcome\n", "logs/": "", "maps/arena.pak": strings.Repeat("tile", 300_000), "maps/latest": "-> arena.pak",
	})
	return c
}

// layoutImages returns the images of an OCI layout by tag.
func layoutImages(t *testing.T, dir string) map[string]v1.Image {
	index, err := layout.ImageIndexFromPath(dir)
	testkit.Must(t, err)
	listed, err := index.IndexManifest()
	testkit.Must(t, err)
	images := map[string]v1.Image{}
	for _, d := range listed.Manifests {
		images[d.Annotations["org.opencontainers.image.ref.name"]], err = index.Image(d.Digest)
		testkit.Must(t, err)
	}
	return images
}

func TestImageV1IsReused(t *testing.T) {
	t.Parallel()
	c := withSampleImage(t)
	testkit.Need(t, "docker-registry")
	registry, err := service.StartRegistry(t.Context(), testkit.TempDir(t), false)
	testkit.Must(t, err)
	defer registry.Stop()
	images := layoutImages(t, c.Path("layout"))
	for _, compression := range []string{"gzip", "zstd"} {
		digest, err := images[compression].Digest()
		testkit.Must(t, err)
		old, err := name.NewTag(registry.Host + "/old:" + compression)
		testkit.Must(t, err)
		testkit.Must(t, remote.Write(old, images[compression]))
		// Only the annotations can tell a new repository which blobs to mount.
		for ref, previous := range map[string]string{"oci:layout:new": "oci:layout:" + compression, registry.Host + "/new": old.String()} {
			c.ForgetCache()
			run := c.Run("image", "--json", "tree", ref, "--previous", previous, "--compression", compression, "--port", "7777/udp")
			if got, want := testkit.JSON[builtImage](run.Expect(0)), (builtImage{digest.String(), 5, 5}); got != want {
				t.Errorf("from %s: got %+v, want %+v", previous, got, want)
			}
		}
	}
}

func TestNewerImageAnnotationsAreNotTrusted(t *testing.T) {
	t.Parallel()
	c := withSampleImage(t)
	sample := layoutImages(t, c.Path("layout"))["gzip"]
	manifest, err := sample.RawManifest()
	testkit.Must(t, err)
	manifest = bytes.ReplaceAll(manifest, []byte(`"treehaul.layer":"1:`), []byte(`"treehaul.layer":"2:`))
	digest, size, err := v1.SHA256(bytes.NewReader(manifest))
	testkit.Must(t, err)
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, Manifests: []v1.Descriptor{{MediaType: "application/vnd.oci.image.manifest.v1+json", Digest: digest, Size: size}}})
	testkit.Must(t, err)
	testkit.Write(t, c.Path("layout"), testkit.Tree{"blobs/sha256/" + digest.Hex: string(manifest), "index.json": string(index)})

	run := c.Run("image", "--json", "tree", "oci:layout", "--port", "7777/udp").Expect(0)
	want, err := sample.Digest()
	testkit.Must(t, err)
	if !strings.Contains(run.Stderr, "a newer treehaul built oci:layout") || testkit.JSON[builtImage](run).Digest != want.String() {
		t.Error(run)
	}
	testkit.Must(t, os.WriteFile(c.Path("layout/oci-layout"), []byte(`{"imageLayoutVersion":"2.0.0"}`), 0o644))
	if run := c.Run("image", "tree", "oci:layout").Expect(2); !strings.Contains(run.Stderr, `version "2.0.0"`) {
		t.Error(run)
	}
}
