package service

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Podman is a running podman service with storage, state and a socket of its own.
type Podman struct {
	*Process
	Host string // unix://PATH

}

// ContainersEnv writes settings that keep podman and buildah inside dir, and
// returns the variables that name them.
func ContainersEnv(dir, storageDriver string) ([]string, error) {
	return []string{
			"CONTAINERS_CONF=" + filepath.Join(dir, "containers.conf"),
			"CONTAINERS_STORAGE_CONF=" + filepath.Join(dir, "storage.conf"),
			"CONTAINERS_REGISTRIES_CONF=" + filepath.Join(dir, "registries.conf"),
			"REGISTRY_AUTH_FILE=" + filepath.Join(dir, "auth.json"), "TMPDIR=" + dir,
		}, writeFiles(dir, map[string]string{
			// crun refuses hybrid cgroups, and the default limits are above what a container may set.
			"containers.conf": fmt.Sprintf(`[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"
[network]
network_config_dir = "%[1]s/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
tmp_dir = "%[1]s/state"
`, dir),
			"storage.conf":    fmt.Sprintf("[storage]\ndriver = %q\ngraphroot = \"%[2]s/storage\"\nrunroot = \"%[2]s/run\"\n", storageDriver, dir),
			"registries.conf": "[[registry]]\nlocation = \"127.0.0.1\"\ninsecure = true\n",
			"auth.json":       "{}",
		})
}

// StartPodman runs the service. dir must be short, as it holds sockets.
func StartPodman(ctx context.Context, dir string) (*Podman, error) {
	env, err := ContainersEnv(dir, "vfs")
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(dir, "podman.sock")
	p := &Podman{Host: "unix://" + socket}
	p.Process, err = Start(ctx, Spec{
		Program: "podman", Args: []string{"system", "service", "--time", "0", p.Host}, Env: env, Dir: dir,
		Ready: func(ctx context.Context) error {
			conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
			if err != nil {
				return err
			}
			return conn.Close()
		},
	})
	return p, err
}

// Run runs podman's client against the service, and returns what it prints.
func (p *Podman) Run(args ...string) (string, error) {
	cmd := exec.Command("podman", append([]string{"--url", p.Host}, args...)...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, p.cmd.Env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("podman %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// Close removes the containers, which would outlive the service, and stops it.
func (p *Podman) Close() error {
	_, err := p.Run("rm", "--all", "--force", "--time", "0")
	p.Stop()
	return err
}
