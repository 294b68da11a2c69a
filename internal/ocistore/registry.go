package ocistore

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/treehaul/treehaul/internal/fault"
)

// registry is a Store in a repository.
type registry struct {
	ref    name.Reference
	pusher *remote.Pusher
	http   *http.Client
}

func (c *Client) createRemote(ctx context.Context, ref Ref) (Store, error) {
	if _, ok := ref.Remote.(name.Tag); !ok {
		return nil, fault.Refusef("%s: an image is pushed to a tag; its digest follows from its content", ref)
	}
	if !strings.Contains(ref.text, "/") {
		return nil, fault.Refusef("%s names no registry; write REGISTRY/NAME:TAG, oci:DIR or docker-archive:FILE", ref)
	}
	repo := ref.Remote.Context()
	login, err := c.Resolve(repo)
	if err != nil {
		return nil, err
	}
	retrying := transport.NewRetry(guard{c.http, c.insecure}, transport.WithRetryBackoff(backoff), transport.WithRetryStatusCodes(
		http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout))
	authorized, err := transport.NewWithContext(ctx, repo.Registry, login, retrying, []string{repo.Scope(transport.PushScope)})
	if err != nil {
		return nil, explain(ref.Remote, err)
	}
	pusher, err := remote.NewPusher(c.options(ctx)...)
	if err != nil {
		return nil, err
	}
	r := &registry{ref.Remote, pusher, &http.Client{
		Transport: authorized,
		// A redirect to the blob's storage is answer enough.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	// Wrong credentials should show before any work is done.
	_, err = r.Has(ctx, v1.Hash{Algorithm: "sha256", Hex: strings.Repeat("0", 64)}, 0)
	return r, err
}

func (r *registry) Has(ctx context.Context, digest v1.Hash, _ int64) (bool, error) {
	repo := r.ref.Context()
	blob := url.URL{Scheme: repo.Scheme(), Host: repo.RegistryStr(), Path: "/v2/" + repo.RepositoryStr() + "/blobs/" + digest.String()}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, blob.String(), nil)
	if err != nil {
		return false, err
	}
	reply, err := r.http.Do(request)
	if err != nil {
		return false, explain(r.ref, err)
	}
	defer reply.Body.Close()
	err = transport.CheckError(reply, http.StatusOK, http.StatusNotFound, http.StatusFound, http.StatusTemporaryRedirect)
	return err == nil && reply.StatusCode != http.StatusNotFound, explain(r.ref, err)
}

var errNotMounted = errors.New("not mounted")

func (r *registry) Mount(ctx context.Context, b *Blob) bool {
	if b.From == nil || b.From.Context().RegistryStr() != r.ref.Context().RegistryStr() || b.From.Context().Name() == r.ref.Context().Name() {
		return false
	}
	layer := &upload{blob: &Blob{Digest: b.Digest, Size: b.Size}}
	return r.pusher.Upload(ctx, r.ref.Context(), &remote.MountableLayer{Layer: layer, Reference: b.From}) == nil
}

func (r *registry) Put(ctx context.Context, b *Blob) (bool, error) {
	ctx, cancel := context.WithCancel(ctx)
	layer := &upload{ctx: ctx, blob: b}
	err := r.pusher.Upload(ctx, r.ref.Context(), layer)
	cancel()
	layer.writers.Wait()
	if err != nil && layer.failure != nil {
		return false, layer.failure
	}
	return layer.opened, explain(r.ref, err)
}

func (r *registry) Commit(ctx context.Context, m Manifest) error {
	return explain(r.ref, r.pusher.Put(ctx, r.ref, rawManifest(m.Raw)))
}

func (r *registry) Close() {}

type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error)        { return m, nil }
func (m rawManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

// upload is a Blob as the part of v1.Layer that a push uses.
type upload struct {
	v1.Layer
	ctx     context.Context
	blob    *Blob
	writers sync.WaitGroup

	mu      sync.Mutex
	opened  bool
	failure error // the content's own, which HTTP would bury
}

func (u *upload) Digest() (v1.Hash, error)            { return u.blob.Digest, nil }
func (u *upload) Size() (int64, error)                { return u.blob.Size, nil }
func (u *upload) MediaType() (types.MediaType, error) { return types.OCILayer, nil }

func (u *upload) Compressed() (io.ReadCloser, error) {
	if u.blob.Write == nil {
		return nil, errNotMounted
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.opened = true
	out, in := io.Pipe()
	context.AfterFunc(u.ctx, func() { _ = out.Close() })
	u.writers.Go(func() {
		err := u.blob.Write(u.ctx, in)
		if err != nil && !errors.Is(err, io.ErrClosedPipe) && !errors.Is(err, context.Canceled) {
			u.mu.Lock()
			u.failure = err
			u.mu.Unlock()
		}
		in.CloseWithError(err)
	})
	return out, nil
}
