package service

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

const kubeToken = "treehaul-test-token"

// Kubeconfig is a configuration whose only context is the server at url.
func Kubeconfig(url string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: test, user: {token: %s}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
`, url, kubeToken)
}

// Kube is a running kube-apiserver with its etcd. It has no controllers, so a test writes status itself.
type Kube struct {
	URL string

	etcd, api *Process
	client    *http.Client
}

// StartKube runs an API server that keeps everything it writes under dir.
func StartKube(ctx context.Context, dir string) (*Kube, error) {
	ports, err := FreePorts(3)
	if err != nil {
		return nil, err
	}
	key, err := signingKey()
	if err != nil {
		return nil, err
	}
	if err := writeFiles(dir, map[string]string{"accounts.key": key, "tokens.csv": kubeToken + ",test,test,system:masters\n"}); err != nil {
		return nil, err
	}
	clients, peers := "http://"+Addr(ports[0]), "http://"+Addr(ports[1])
	k := &Kube{URL: "https://" + Addr(ports[2])}
	k.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	k.etcd, err = Start(ctx, Spec{Program: "etcd", Dir: dir, Ready: Listening(Addr(ports[0])), Args: []string{
		"--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls=" + clients, "--advertise-client-urls=" + clients,
		"--listen-peer-urls=" + peers, "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers,
	}})
	if err != nil {
		return nil, err
	}
	k.api, err = Start(ctx, Spec{Program: "kube-apiserver", Dir: dir, Args: []string{
		"--etcd-servers=" + clients, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(ports[2]),
		"--endpoint-reconciler-type=none", "--cert-dir=certs", "--token-auth-file=tokens.csv", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key", "--service-account-issuer=" + k.URL,
		"--disable-admission-plugins=ServiceAccount",
	}, Ready: func(ctx context.Context) error {
		_, err := k.Do(ctx, http.MethodGet, "/readyz", "")
		return err
	}})
	if err != nil {
		k.etcd.Stop()
		return nil, err
	}
	return k, nil
}

func signingKey() (string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})), err
}

// Do makes one request. The body is YAML or JSON, and for PATCH a JSON merge patch.
func (k *Kube) Do(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, k.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+kubeToken)
	request.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	reply, err := k.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, reply.Status, answer)
	}
	return answer, err
}

// Stop ends both servers.
func (k *Kube) Stop() {
	k.api.Stop()
	k.etcd.Stop()
}
