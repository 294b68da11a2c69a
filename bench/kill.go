package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/treehaul/treehaul/internal/testkit/proxy"
)

// killUpload runs c until n bytes have crossed the bucket's link, and kills it.
// The link drops what is still on its way: loopback's socket buffers hold so much
// that a dead client could otherwise finish its upload.
func (e *env) killUpload(b bucket, c command, n int64) error {
	alive, kill := context.WithCancel(e.ctx)
	defer kill()
	b.proxy.AfterUp(n, kill)
	b.proxy.SetHook(func(*proxy.Request) proxy.Fault {
		return proxy.Fault{EditRequest: func(r *http.Request) error {
			if r.ContentLength != 0 {
				r.Body = mortalBody{r.Body, alive}
			}
			return alive.Err()
		}}
	})
	defer b.proxy.SetHook(nil)
	if _, err := e.run(alive, c); alive.Err() == nil {
		return errors.Join(errors.New("the upload ended before it could be killed"), err)
	}
	return awaitSilence(e.ctx, b.proxy)
}

type mortalBody struct {
	io.ReadCloser
	alive context.Context
}

func (m mortalBody) Read(p []byte) (int, error) {
	if err := m.alive.Err(); err != nil {
		return 0, err
	}
	return m.ReadCloser.Read(p)
}

func awaitSilence(ctx context.Context, p *proxy.Proxy) error {
	for seen := int64(-1); ; {
		sent := p.Stats().BytesUp
		if sent == seen && p.InFlight() == 0 {
			return nil
		}
		seen = sent
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}
