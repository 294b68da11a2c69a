package compat_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
)

// arm64Program is the header of a static ELF file.
var arm64Program = "\x7fELF\x02\x01\x01" + strings.Repeat("\x00", 9) + "\x02\x00\xb7\x00\x01" + strings.Repeat("\x00", 43)

// The sample sets every key.
func TestConfigV1(t *testing.T) {
	t.Parallel()
	c, bucket := withSample(t, "config-v1"), testkit.NewBucket(t, service.Versity)
	c.Env = append(c.Env, bucket.Env()...)
	testkit.Write(t, c.Dir, testkit.Tree{"hook.key": "secret", "build/server": arm64Program, "build/maps/arena": "x", "build/maps/x.pdb": "x", "build/notes": "x"})
	ship := []string{"ship", "build", "--json", "--image", "oci:out", "--bucket", bucket.URL("game"), "--endpoint-url", bucket.Proxy.URL}

	// The deployment's settings are checked just before this refusal, which reaches no engine.
	if run := c.Run(ship...).Expect(2); !strings.Contains(run.Stderr, "is not in a registry") {
		t.Error(run)
	}
	run := c.Run(append(ship, "--to", "")...).Expect(0)
	if synced := testkit.JSON[struct{ Bucket struct{ Created int } }](run); synced.Bucket.Created != 2 || !strings.Contains(run.Stderr, "nothing to reuse from --previous") {
		t.Error(run)
	}
	image := layoutImages(t, c.Path("out"))["latest"]
	file, err := image.ConfigFile()
	testkit.Must(t, err)
	manifest, err := image.Manifest()
	testkit.Must(t, err)
	s := file.Config
	got := fmt.Sprintln(file.Platform(), len(manifest.Layers), manifest.Layers[0].MediaType, s.Entrypoint, s.Cmd, s.Env[1:], s.ExposedPorts, s.User, s.Labels)
	want := `linux/arm64 1 application/vnd.oci.image.layer.v1.tar+zstd [/srv/game/server] [-map arena] [MODE=production] map[7777/udp:{} 8080/tcp:{}] 1000:1000 map[studio:Zoë "Z"]` + "\n"
	if got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestNewerConfigIsRefused(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	testkit.Write(t, c.Dir, testkit.Tree{"treehaul.toml": "version = 2\nnovelty = {a = 1}\n[deploy]\n"})
	if run := c.Run("ship", ".").Expect(2); !strings.Contains(run.Stderr, "version 2") || !strings.Contains(run.Stderr, "upgrade treehaul") {
		t.Error(run)
	}
}
