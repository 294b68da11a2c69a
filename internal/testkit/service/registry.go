package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// The dummy account of a registry that asks for one.
const (
	RegistryUser     = "treehaul-test"
	RegistryPassword = "treehaul-test-password"

	registryPasswordHash = "$2b$04$treehaultreehaultreehe/.tnl58SsCH/ikhnh7qpU88EQlm0Dju"
)

// Registry is a running docker-registry.
type Registry struct {
	*Process
	Host    string // 127.0.0.1:PORT
	DataDir string
}

// StartRegistry runs a registry that keeps everything it writes under dir.
func StartRegistry(ctx context.Context, dir string, withAuth bool) (*Registry, error) {
	ports, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	r := &Registry{Host: Addr(ports[0]), DataDir: filepath.Join(dir, "data")}
	config := fmt.Sprintf(`version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}
http: {addr: %q, secret: treehaul-test}
`, r.DataDir, r.Host)
	if withAuth {
		config += "auth: {htpasswd: {realm: test, path: htpasswd}}\n"
	}
	err = writeFiles(dir, map[string]string{"config.yml": config, "htpasswd": RegistryUser + ":" + registryPasswordHash + "\n"})
	if err != nil {
		return nil, err
	}
	r.Process, err = Start(ctx, Spec{Program: "docker-registry", Args: []string{"serve", "config.yml"}, Dir: dir, Ready: Listening(r.Host)})
	return r, err
}

func writeFiles(dir string, files map[string]string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
