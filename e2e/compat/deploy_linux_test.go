package compat_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
)

type rolledBack struct{ Status, Reference, Previous string }

// containers.json has the names and labels that two deployments left.
func TestDeployV1ContainersRollBack(t *testing.T) {
	t.Parallel()
	c := withSample(t, "deploy-v1")
	var labels map[string]map[string]string
	testkit.Must(t, json.Unmarshal([]byte(testkit.Read(t, c.Dir)["containers.json"]), &labels))
	testkit.NeedRoot(t)
	testkit.Need(t, "podman")
	testkit.Need(t, "runc")
	podman, err := service.StartPodman(t.Context(), testkit.TempDir(t))
	testkit.Must(t, err)
	defer func() { testkit.Must(t, podman.Close()) }()
	ask := func(args ...string) string {
		out, err := podman.Run(args...)
		testkit.Must(t, err)
		return out
	}
	build := exec.Command("go", "build", "-ldflags=-s", "-o", c.Path("build/server"), "../../examples/gameserver")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	testkit.Must(t, build.Run())
	testkit.Write(t, c.Dir, testkit.Tree{"build/motd.txt": "hello"})
	c.Run("image", "build", "docker-archive:game.tar:localhost/game:1", "--entrypoint", "./server", "--env", "LISTEN="+testkit.UnusedAddr(t)).Expect(0)
	ask("load", "--input", c.Path("game.tar"))
	create := func(name string, labels map[string]string) {
		args := []string{"create", "--name", name, "--network", "host", "--pull", "never"}
		for label, value := range labels {
			args = append(args, "--label", label+"="+value)
		}
		ask(append(args, "localhost/game:1")...)
	}
	for name := range labels {
		create(name, labels[name])
	}
	rollback := []string{"deploy", "--rollback", "--json", "--to", "podman:arena", "--engine", podman.Host, "--settle", "0"}
	want := rolledBack{"deployed", labels["arena.treehaul-previous"]["treehaul.image"], labels["arena"]["treehaul.image"]}
	if got := testkit.JSON[rolledBack](c.Run(rollback...).Expect(0)); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}

	ask("rename", "arena", "aside")
	labels["arena"]["treehaul.version"] = "2"
	create("arena", labels["arena"])
	if run := c.Run(rollback...).Expect(2); !strings.Contains(run.Stderr, "upgrade treehaul") {
		t.Error(run)
	}
}

func TestDeployV1AnnotationRollsBack(t *testing.T) {
	t.Parallel()
	c := withSample(t, "deploy-v1")
	sample := testkit.Read(t, c.Dir)["deployment.json"]
	for _, program := range []string{"etcd", "kube-apiserver", "kubectl"} {
		testkit.Need(t, program)
	}
	kube, err := service.StartKube(t.Context(), testkit.TempDir(t))
	testkit.Must(t, err)
	defer kube.Stop()
	testkit.Write(t, c.Dir, testkit.Tree{"kubeconfig": service.Kubeconfig(kube.URL)})
	c.Env = append(c.Env, "KUBECONFIG="+c.Path("kubeconfig"))
	do := func(method, path, body string) string {
		reply, err := kube.Do(t.Context(), method, "/apis/apps/v1/namespaces/default/deployments"+path, body)
		testkit.Must(t, err)
		return string(reply)
	}
	do(http.MethodPost, "", sample)
	rollback := []string{"deploy", "--rollback", "--json", "--to", "k8s:deployment/game", "--settle", "0"}
	// There is no controller, so the status that follows the patch is written ahead of it.
	do(http.MethodPatch, "/game/status", `{"status":{"observedGeneration":2,"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2}}`)
	got := testkit.JSON[rolledBack](c.Run(rollback...).Expect(0))
	if got.Reference != "example.test/game:old" || !strings.Contains(sample, `"image": "`+got.Previous+`"`) ||
		!strings.Contains(do(http.MethodGet, "/game", ""), `"name":"server","image":"example.test/game:old"`) {
		t.Errorf("got %+v", got)
	}

	do(http.MethodPatch, "/game", `{"metadata":{"annotations":{"treehaul/previous":"{\"version\":2,\"from\":[]}"}}}`)
	if run := c.Run(rollback...).Expect(2); !strings.Contains(run.Stderr, "upgrade treehaul") {
		t.Error(run)
	}
}
