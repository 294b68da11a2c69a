package deploy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/treehaul/treehaul/internal/fault"
)

const probeTimeout = 2 * time.Second

// readiness is one look at a change.
type readiness struct {
	// waiting says what is still missing. Empty means that the version is up.
	waiting string
	// proven means that a health check of the target's own has passed.
	proven bool
}

// await returns once c has passed a health check, or has stayed up for Settle.
func (d *Deployer) await(ctx context.Context, c change) error {
	deadline := time.Now().Add(d.opts.Timeout)
	var upSince time.Time
	last := "no answer came"
	for pause := 100 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		// A look that hangs is cut off, but one begun near the deadline may finish.
		look, cancel := context.WithTimeout(ctx, max(time.Until(deadline), 0)+10*time.Second)
		state, err := d.look(look, c)
		hung := look.Err() != nil
		cancel()
		_, _, same := c.versions()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case hung:
			return fmt.Errorf("not ready after %s: %s", d.opts.Timeout, last)
		case err != nil:
			return err
		case state.waiting != "" && time.Now().After(deadline):
			return fmt.Errorf("not ready after %s: %s", d.opts.Timeout, state.waiting)
		case state.waiting != "":
			upSince, last = time.Time{}, state.waiting
			d.opts.OnStep("waiting: " + state.waiting)
		case state.proven || same:
			return nil
		default:
			if upSince.IsZero() {
				upSince = time.Now()
				d.opts.OnStep(fmt.Sprintf("watching it stay up for %s", d.opts.Settle))
			}
			left := d.opts.Settle - time.Since(upSince)
			if left <= 0 {
				return nil
			}
			pause = min(pause, left)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (d *Deployer) look(ctx context.Context, c change) (readiness, error) {
	state, err := c.poll(ctx)
	if err != nil || state.waiting != "" || d.health == nil {
		return state, err
	}
	if err := d.health.probe(ctx); err != nil {
		return readiness{waiting: "the health check fails: " + err.Error()}, nil
	}
	// The answer counts only if it came from a version that is still there.
	state, err = c.poll(ctx)
	state.proven = true
	return state, err
}

// healthCheck is an address that answers once the server is ready.
type healthCheck url.URL

func parseHealth(text string) (*healthCheck, error) {
	if text == "" {
		return nil, nil
	}
	u, err := url.Parse(text)
	if err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https" || (u.Scheme == "tcp" || u.Scheme == "udp") && u.Port() != "") {
		return (*healthCheck)(u), nil
	}
	return nil, fault.Refusef("--health is an http:// or https:// URL, tcp://HOST:PORT or udp://HOST:PORT")
}

func (h *healthCheck) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if h.Scheme == "http" || h.Scheme == "https" {
		return h.get(ctx)
	}
	conn, err := new(net.Dialer).DialContext(ctx, h.Scheme, h.Host)
	if err != nil {
		return err
	}
	defer conn.Close()
	if h.Scheme == "tcp" {
		return nil
	}
	message := "ping"
	if len(h.Path) > 1 {
		message = h.Path[1:]
	}
	_ = conn.SetDeadline(time.Now().Add(probeTimeout))
	if _, err = conn.Write([]byte(message)); err == nil {
		_, err = conn.Read(make([]byte, 64<<10))
	}
	return err
}

func (h *healthCheck) get(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, (*url.URL)(h).String(), nil)
	if err != nil {
		return err
	}
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return errors.New(reply.Status)
	}
	return nil
}

// withoutURL keeps a token in a URL out of messages.
func withoutURL(err error) error {
	if failure := (*url.Error)(nil); errors.As(err, &failure) {
		return failure.Err
	}
	return err
}
