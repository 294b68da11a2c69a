package serve_test

import (
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
)

func TestTheContainerRecipe(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "podman")
	testkit.NeedRoot(t)
	cli := testkit.New(t)
	build := exec.CommandContext(t.Context(), "../../contrib/store-image.sh", "docker-archive:"+cli.Path("store.tar")+":localhost/treehaul:latest")
	build.Env = append(cli.Environ(), "TREEHAUL="+testkit.Binary(t))
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	engine, err := service.StartPodman(t.Context(), testkit.TempDir(t))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, engine.Close()) })
	podman := func(line string) string {
		t.Helper()
		out, err := engine.Run(strings.Fields(line)...)
		testkit.Must(t, err)
		return out
	}
	podman("load -i " + cli.Path("store.tar"))
	address := testkit.UnusedAddr(t)
	start := func() {
		podman("run -d --pull never --name store --network host --read-only -v treehaul:/data -e TREEHAUL_LISTEN=" + address + " localhost/treehaul:latest")
		await(t, "the store to answer", func() bool {
			reply, err := http.Get("http://" + address + "/healthz")
			return err == nil && reply.Body.Close() == nil
		})
	}
	start()
	cli.Env = []string{"TREEHAUL_TOKEN=" + regexp.MustCompile(`th_\w+`).FindString(podman("logs store"))}
	files := testkit.Tree{"a": "kept in the volume"}
	testkit.Write(t, cli.Path("src"), files)
	cli.Run("sync", "src", "http://"+address+"/files/tree").Expect(0)
	expectText(t, podman("exec store /app/treehaul store backup"), "saved backup")
	podman("stop store")
	if status := podman("inspect --format {{.State.ExitCode}} store"); status != "0" {
		t.Errorf("it stopped with status %s", status)
	}
	podman("rm store")
	start()
	cli.Run("sync", "http://"+address+"/files/tree", "back").Expect(0)
	testkit.Read(t, cli.Path("back")).Expect(t, files)
}
